/* Gives a new run its working directory, in the mode that it asks for or the best that works. */
#pragma once

#include "lib/job/options.h"
#include "node/run/run.h"

/* The run has its destination and its scratch directories. Sets its mode and view. */
int sr_workdir_create(const struct sr_config *config, const struct sr_options *options,
                      struct sr_run *run, struct sr_error *err);

/* Has the job's view look at home anew, if its mode caches what is there. */
void sr_workdir_refresh(const struct sr_run *run);

/* Makes a step's directory inside the tree, which its script may have made on another node only. */
int sr_workdir_extend(const struct sr_run *run, const char *step_dir, struct sr_error *err);

/* After sr_workdir_create(): copies what --stage-in names in the run's mounts. */
int sr_workdir_download(const struct sr_config *config, const struct sr_options *options,
                        const struct sr_run *run, struct sr_error *err);
