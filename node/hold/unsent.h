/* Keeps the mark by which the controller knows that this VM may have unsent output
 * (lib/slurm/unsent.h). The first job that may leave output sets the mark and the watcher clears
 * it, so that a series of jobs shares the requests. */
#pragma once

#include "node/run/run.h"

/* Whether the run keeps what its job writes on this VM: in its tree, a log, or a FUSE cache. */
bool sr_may_have_output(const struct sr_config *config, const struct sr_run *run);

/* Before the job can write such output. When this succeeds, the controller will keep the VM. */
int sr_unsent_announce(const struct sr_config *config, const struct sr_run *run,
                       struct sr_error *err);

/* The jobs that the mark should list: those announced that have no placeholder job. NULL without
 * memory.
 */
char *sr_unsent_jobs(void);

/* The jobs that it listed when this node last looked. NULL if it had no mark then. */
char *sr_unsent_marked_jobs(void);

/* Changes whenever a job is announced. */
int64_t sr_unsent_last_use(void);

/* Makes the mark agree with sr_unsent_jobs(). Call after libslurm is started. */
int sr_unsent_update(const struct sr_config *config, bool *is_in_service, struct sr_error *err);
