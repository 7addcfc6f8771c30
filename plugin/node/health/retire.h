/* How an unhealthy node leaves the cluster. */
#pragma once

#include "lib/config/config.h"

/* At boot, with munged up and no slurmd: Slurm requeues the node's jobs and deletes the VM. */
void sr_give_up_at_boot(const struct sr_config *config, const struct sr_error *cause);

/* After a reboot, before slurmd: a drained node could not start the job that keeps its output. */
void sr_lift_own_drain(const struct sr_config *config);

/* Checks the node at each interval for as long as it lives, and drains it when it fails. */
_Noreturn void sr_watch_health(const struct sr_config *config);
