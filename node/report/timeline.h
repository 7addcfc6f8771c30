/* The events that a node adds to a job's timeline, for `sregion why`. No call waits for
 * slurmctld, and none fails. */
#pragma once

#include "lib/job/options.h"
#include "lib/slurm/job.h"
#include "lib/state/event.h"
#include "node/run/run.h"

/* What goes well is told by the job's first node alone, so that a wide job costs no more. */
void sr_timeline_choose_reporter(const struct sr_config *config, const struct sr_job *job,
                                 const struct sr_run *run);
void sr_timeline_mounted(const struct sr_run *run, const struct sr_options *options,
                         int64_t took_ms);
void sr_timeline_prepared(const struct sr_run *run, int64_t took_ms);
void sr_timeline_sent_home(const struct sr_run *run, int64_t files, int64_t bytes, int64_t took_ms,
                           const char *why_through, const char *route);

/* From any node. */
void sr_timeline_hold(const struct sr_run *run, const char *kind, const char *text);
/* Needs no running slurmd. Not for a process that has started libslurm. */
void sr_timeline_reboot(const struct sr_config *config, const struct sr_run *run);
void sr_timeline_trouble(uint32_t job_id, uid_t uid, const char *text);
