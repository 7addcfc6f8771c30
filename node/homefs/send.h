/* Carries out one batch of a file's changes at home. */
#pragma once

#include "node/homefs/spooled.h"

/* After a success the changes are on home's disk, and the table says so. A batch that has failed,
 * or was cut short by a kill, may be sent again. */
int sr_send_batch(struct sr_batch *batch);
