/* A running job's time limit: when Slurm would end the job, and how root puts that off. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "lib/util/error.h"

/* All times are on slurmctld's clock. */
struct sr_time_limit {
    bool is_running;
    time_t now;
    time_t end;      /* the job's EndTime */
    time_t deadline; /* the same with OverTimeLimit, if the end is within `horizon` seconds */
};

int sr_slurm_time_limit_load(uint32_t job_id, time_t horizon, struct sr_time_limit *limit,
                             struct sr_error *err);

/* Moves the deadline to `target` or a little past it. The job's TimeLimit, which a requeued run
 * would inherit, stays as it is unless the EndTime has passed. */
int sr_slurm_time_limit_postpone(uint32_t job_id, struct sr_time_limit limit, time_t target,
                                 struct sr_error *err);

typedef bool sr_step_filter(const char *name, pid_t srun);

/* Kills the job's numbered steps, but for those that are spared, and perhaps the first. */
int sr_slurm_steps_kill(uint32_t job_id, sr_step_filter *is_spared, bool spares_first,
                        struct sr_error *err);
