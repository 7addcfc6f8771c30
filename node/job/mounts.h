/* A run's mounts on this node. They are made once, in a namespace from which the job's own is
 * copied, so that no daemon of root's ever sees the job's /tmp or its working directory. */
#pragma once

#include "lib/slurm/job.h"
#include "node/job/run.h"
#include "node/share/share.h"

/* An item of a run's `mounts` is a name, followed by those of these that apply. */
#define SR_READ_ONLY_MARK ":ro"
#define SR_DOWNLOAD_MARK ":download" /* only --stage-in needs it */

struct sr_run_mount {
    const struct sr_run *run;
    const char *name;
    bool is_download;
    struct sr_share share;
};

typedef int sr_mount_visitor(const struct sr_run_mount *mount, void *context, struct sr_error *err);

/* Visits the mounts in the run's record, until a visit fails. */
int sr_mounts_visit(const struct sr_config *config, const struct sr_run *run,
                    sr_mount_visitor *visit, void *context, struct sr_error *err);

/* The run's mount that a path without links is in, as the job sees it; or NULL. */
const struct sr_mount *sr_mount_holding(const struct sr_config *config, const struct sr_run *run,
                                        const char *path);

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
