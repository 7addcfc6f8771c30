/* Ends the runs that Slurm will start no epilog for: it gave the node up while that was cut off,
 * or the epilog was killed. */
#pragma once

#include "node/run/run.h"

enum { SR_RUN_HAS_GONE = -2 }; /* another epilog has dealt with it */

/* For an epilog, which has the run until it closes the descriptor. After -1 it can go on without.
 */
int sr_lock_for_epilog(uint32_t job_id);

/* Kills what is left of each job that Slurm does not have on this node, and starts its epilog. On a
 * node in service, a job with a running step is not asked about. Call after libslurm is started. */
int sr_end_abandoned_runs(const struct sr_config *config, bool is_in_service, struct sr_error *err);
