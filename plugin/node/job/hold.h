/* Output that could not go home stays on the node, and jobs of root's keep the VM; see
 * lib/slurm/held.h. It is tried again until it is at home, it is released, or hold_time is up. */
#pragma once

#include "plugin/node/job/run.h"

/* From the epilog. Returns when the VM is sure to stay, or the output is settled. */
int sr_hold_output(const struct sr_config *config, struct sr_run *run, const char *reason,
                   struct sr_error *err);

/* Looks after the held output that no holder does, whatever Slurm thinks of the node. */
_Noreturn void sr_watch_holds(const struct sr_config *config);

/* Whether any job's output may be on this node only. */
bool sr_has_runs(void);
bool sr_has_held_runs(void);

/* Whether there is held output that neither a job nor an epilog looks after at this moment. */
bool sr_has_unattended_hold(void);

/* At boot, before slurmd: the runs that a crash or reboot cut short become held ones. */
void sr_set_aside_interrupted_jobs(const struct sr_config *config);

/* At boot, after slurmd: gives each held run a holder, and tries to send it home. */
void sr_resume_holds(const struct sr_config *config);
