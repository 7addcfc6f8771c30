/* Makes a job with --dependency=singleton wait for the previous job's output. Unlike the other
 * dependencies, singleton is met while that job is still COMPLETING, when its epilog may still
 * be sending the output home. */
#pragma once

#include "lib/config/config.h"

/* In PrologSlurmctld: if the job was submitted with that dependency, waits while a job of the same
 * user and name is completing on a pool's nodes. Slurm starts the job's time limit afterwards. */
int sr_await_singleton(const struct sr_config *config, uint32_t job_id, struct sr_error *err);
