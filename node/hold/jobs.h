/* The node's side of the two Slurm jobs that keep a VM with held output; lib/slurm/held.h
 * explains them. Slurm is asked in children, because libslurm exits if it finds no settings. */
#pragma once

#include "node/run/run.h"

/* Starts libslurm, also before slurmd has fetched slurm.conf. */
int sr_node_start_slurm(const struct sr_config *config, struct sr_error *err);

/* Sees to it that the run has a placeholder job with its present state, unless that was cancelled.
 * `stays` is why its VM cannot be deallocated, or NULL. */
int sr_placeholder_job_provide(const struct sr_config *config, const struct sr_run *run,
                               const char *stays, struct sr_error *err);

/* Whether it was given one since the boot. Asks nothing of slurmctld. */
bool sr_has_placeholder_job(const struct sr_run *run);

/* False if slurmctld does not answer. */
bool sr_placeholder_job_is_cancelled(const struct sr_config *config, const struct sr_run *run);

/* After the run is removed. What fails here is left to sr_end_needless_hold_jobs(). */
void sr_placeholder_job_end(const struct sr_config *config, const struct sr_run *run);

/* Submits the job that keeps the node busy, and ends any earlier one for the run. */
int sr_keep_alive_job_provide(const struct sr_config *config, const struct sr_run *run,
                              struct sr_error *err);

/* Cancels this node's keep-alive jobs and placeholder jobs whose output is settled. Asks nothing of
 * slurmctld if the node has submitted none since it last did this with no output held. */
int sr_end_needless_hold_jobs(const struct sr_config *config, struct sr_error *err);
