/* --dependency=singleton, unlike the other kinds, is met while the job before is still COMPLETING.
 * If Slurm stopped that job, this is when its epilog sends the output home. */
#pragma once

#include "lib/config/config.h"

/* In PrologSlurmctld: if the job was submitted with that dependency, waits while a job of the same
 * user and name is completing on a pool's nodes. Slurm starts the job's time limit afterwards. */
int sr_await_singleton(const struct sr_config *config, uint32_t job_id, struct sr_error *err);
