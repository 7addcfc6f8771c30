/* Keeps the time that output takes to get home from counting against the job's time limit. */
#pragma once

#include "node/run/run.h"

struct sr_suspended_limit {
    const struct sr_run *run; /* NULL if the limit is to stay in force */
    int64_t work_ended_ms;    /* when the job's own work did */
    pid_t child;
};

/* Takes a struct sr_suspended_limit, and may be called again. If the job's work ended within the
 * limit, a child puts off the job's end until it is stopped, and at the limit kills any step of the
 * user's that still runs. */
void sr_time_limit_suspend(void *context);

void sr_time_limit_resume(const struct sr_suspended_limit *limit);
#define SR_SUSPENDED_LIMIT SR_CLEANUP(sr_time_limit_resume)
