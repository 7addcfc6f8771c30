/* What slurmctld last said about a task of an array, kept for a few seconds. The array's next tasks
 * on this node were submitted with it, and so need not ask. */
#pragma once

#include "lib/slurm/job.h"
#include "node/run/run.h"

/* A batch job on one node, as its slurmstepd describes it. */
struct sr_array_task {
    uint32_t array_id; /* 0 for any other job */
    uint32_t job_id;
    uid_t uid;
    gid_t gid;
    const char *partition;
};

/* Call when the run is ready. Only a plain run is noted: one that has no mounts and no tree, and so
 * is the same in any shared directory. */
void sr_array_memo_keep(const struct sr_array_task *task, const struct sr_job *job,
                        const struct sr_run *run);

/* Fills in the fields that a new run is made from, and returns whether it could. The job's user
 * can have changed its WorkDir since, so that must be checked. */
bool sr_array_memo_recall(const struct sr_array_task *task, struct sr_job *job);
