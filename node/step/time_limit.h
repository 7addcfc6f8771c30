/* Keeps the time that output takes to get home from counting against the job's time limit. */
#pragma once

#include "node/run/run.h"

/* Call when the job's own work has ended. If that was within the limit, a child puts off the job's
 * end until it is stopped, and at the limit kills any step of the user's that still runs. Returns
 * the child, or 0. */
pid_t sr_time_limit_suspend(const struct sr_run *run);

void sr_time_limit_resume(const pid_t *child);
#define SR_SUSPENDED_LIMIT SR_CLEANUP(sr_time_limit_resume)
