/* A job that may span nodes, and lists a partition outside the cloud beside a pool, is kept in one
 * region of the pool by its excluded nodes. Slurm cannot choose another for it, so we do. */
#pragma once

#include "lib/failover/closure.h"

/* Gives each such job that is pending the first of its regions that is open. Call with
 * sr_closures_lock(). */
int sr_mixed_jobs_steer(const struct sr_config *config, struct sr_error *err);
