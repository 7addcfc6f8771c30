/* A run's mounts on this node. They are made once, in a namespace from which the job's own is
 * copied, so that no daemon of root's ever sees the job's /tmp or its working directory. */
#pragma once

#include "lib/slurm/job.h"
#include "node/run/run.h"

/* Save the run first, so that the epilog knows of them. After a failure too they must be ended. */
int sr_mounts_start(const struct sr_config *config, const struct sr_job *job,
                    const struct sr_run *run, struct sr_error *err);

/* Ends those that only --stage-in needed, and takes them off the record. */
int sr_mounts_end_downloads(const struct sr_config *config, struct sr_run *run,
                            struct sr_error *err);

/* Ends the mounts, their daemons and the job's namespace, in a bounded time. The caches stay.
 * No step can bring this about while the job has its mounts: it is for a failed start, and for
 * the epilog. */
void sr_mounts_end(const struct sr_config *config, const struct sr_run *run);
