/* Output that could not go home stays on the node, and a job of root's keeps the VM. That job
 * shows in `sregion held`, tries again until it succeeds, and ends when hold_time is up. */
#pragma once

#include "plugin/node/job/run.h"

/* From the epilog. Returns when the VM is sure to stay, or the output is settled. */
int sr_hold_output(const struct sr_config *config, struct sr_run *run, const char *reason,
                   struct sr_error *err);

/* Removes held output whose time is up, and which no job looks after any more. */
void sr_discard_expired_holds(void);

/* Whether any job's output may be on this node only. */
bool sr_has_runs(void);

/* Whether there is held output that neither a job nor an epilog looks after at this moment. */
bool sr_has_unattended_hold(void);

/* At boot, before slurmd: the runs that a crash or reboot cut short become held ones. */
void sr_set_aside_interrupted_jobs(void);

/* At boot, after slurmd: keeps the VM for each held run, and ends the holders of none. */
void sr_resume_holds(const struct sr_config *config);
