/* Output that could not go home stays on the node, and jobs of root's keep the VM; see
 * lib/slurm/held.h. It is tried again until it is at home or released. After hold_time it is also
 * copied to the OS disk, so that the controller can deallocate the VM. */
#pragma once

#include "node/run/list.h"
#include "node/run/run.h"

enum { SR_HOLD_RETRY_SECONDS = 5 };

/* From the epilog. Returns when the VM is sure to stay, or the output is settled. */
int sr_hold_output(const struct sr_config *config, struct sr_run *run, const char *reason,
                   struct sr_error *err);

/* The program of the job that keeps the VM busy: tries to send the held run `label` home. */
int sr_keep_alive_job_run(const struct sr_config *config, const char *label, struct sr_error *err);

/* Tries once to send the held output that no keep-alive job looks after. */
void sr_tend_holds(const struct sr_config *config);

/* Whether there is held output that waits for a keep-alive job at this moment. */
bool sr_has_unattended_hold(void);

/* At boot, before the watcher: the runs that a crash or reboot cut short become held ones, and
 * those whose hold_time is up get another. */
void sr_set_aside_interrupted_jobs(const struct sr_config *config);

/* At boot, after slurmd: gives each held run a keep-alive job. */
void sr_resume_holds(const struct sr_config *config);
