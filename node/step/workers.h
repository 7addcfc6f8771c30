/* A step monitor's child processes, which do all of its work that touches home: they follow the
 * logs, refresh the overlay, and send files at an interval and before an eviction. */
#pragma once

#include "node/run/run.h"

enum { SR_WORKER_KINDS = 5 };

/* Zeroed at first. */
struct sr_worker {
    int64_t next_start;
    pid_t pid;
    bool has_failed;
};

/* Starts each worker that the run needs and that is not running, whether it has died or could not
 * be started. Call again and again. */
void sr_workers_tend(struct sr_worker workers[SR_WORKER_KINDS], const struct sr_config *config,
                     const struct sr_run *run);

bool sr_sends_at_intervals(const struct sr_config *config, const struct sr_run *run);

/* Kills all of the run's step monitors and workers. A pass that met the run's tree as it is removed
 * would take its files for deleted by the job. */
void sr_workers_stop_all(const struct sr_run *run);

/* Has sr_workers_stop_all() find the caller's process group. */
void sr_workers_register(const struct sr_run *run);
