/* Adds a batch of appends to the end of the file at home, once, whoever else appends there. */
#pragma once

#include "node/homefs/spooled.h"

int sr_send_appends(struct sr_batch *batch);
