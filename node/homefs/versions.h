/* Decides which file at home a batch is written to, so that nobody's version is lost. */
#pragma once

#include "node/homefs/spooled.h"

/* Creates or opens the file if need be, and sets the batch's fd and must_empty. */
int sr_choose_version(struct sr_batch *batch);

/* Makes an empty file with a second name for the job's version, and gives its path. */
int sr_take_second_name(const struct sr_batch *batch, char **path);

/* Opens a file that a run has just delivered, and that the job is still using. */
int sr_open_delivered(struct sr_batch *batch);
