/* Gives a new run its working directory, in the mode that it asks for or the best that works. */
#pragma once

#include "lib/job/options.h"
#include "plugin/node/job/run.h"

/* The run has its destination and its scratch directories. Sets its mode and view. */
int sr_workdir_create(const struct sr_config *config, const struct sr_options *options,
                      struct sr_run *run, struct sr_error *err);

/* Makes the job's overlay, if it has one, look at home anew. */
void sr_workdir_refresh(const struct sr_run *run);
