/* Which mounts a run gets. The options come from the job, so they only ask. */
#pragma once

#include "lib/job/options.h"
#include "plugin/node/job/run.h"

/* Sets run->mounts, or refuses the job. */
int sr_mounts_choose(const struct sr_config *config, const struct sr_options *options,
                     const char *account, struct sr_run *run, struct sr_error *err);

/* Fails if a later step names a mount that the run does not have in that way. */
int sr_mounts_check_step(const struct sr_config *config, const struct sr_options *options,
                         const struct sr_run *run, struct sr_error *err);
