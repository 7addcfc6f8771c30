/* Which mounts a run gets. The job's --mount is only a request, which root checks again here. */
#pragma once

#include "lib/job/options.h"
#include "lib/slurm/job.h"
#include "node/run/run.h"

/* Sets run->mounts, or refuses the job. Of the step's options only --stage-in counts. */
int sr_mounts_choose(const struct sr_config *config, const struct sr_job *job,
                     const struct sr_options *step, struct sr_run *run, struct sr_error *err);

/* Fails if a step names a mount that the run does not have in that way. */
int sr_mounts_check_step(const struct sr_config *config, const struct sr_options *options,
                         const struct sr_run *run, struct sr_error *err);
