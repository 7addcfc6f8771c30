/* Failover for a multi-node job that lists both a pool and a partition outside the cloud. Its
 * excluded nodes keep it in one region of the pool, so Slurm cannot choose another region for
 * it, and sregion does. */
#pragma once

#include "lib/failover/closure.h"

/* Gives each such job that is pending the first of its regions that is open. Call with
 * sr_closures_lock(). */
int sr_mixed_jobs_steer(const struct sr_config *config, struct sr_error *err);
