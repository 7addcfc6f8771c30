/* The processes that look after a run while a step lasts: they follow its logs, send files at an
 * interval, and guard the disk and the FUSE daemons. Every step starts them, and those of one step
 * work at a time. */
#pragma once

#include "plugin/node/job/run.h"

/* Returns their process group, which the plugin ends with the step. */
pid_t sr_keeper_start(const struct sr_config *config, const struct sr_run *run, pid_t stepd,
                      bool is_batch, struct sr_error *err);

/* Fails the job if it has filled the disk, and returns whether it has. */
bool sr_guard_disk(const struct sr_config *config, const struct sr_run *run);

/* Ends the job as FAILED, unless this node has done so. `cause`, if any, goes to its Comment. */
void sr_fail_job_once(const struct sr_run *run, int status, const char *cause);

/* Whether a step of the run has tasks on this node. */
bool sr_has_running_step(const struct sr_run *run);
