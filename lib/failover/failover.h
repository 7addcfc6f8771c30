/* What follows when nodes cannot start: their pool closes in that region, and their jobs move. */
#pragma once

#include "lib/cloud/outcome.h"
#include "lib/config/nodes.h"

struct sr_failover {
    const struct sr_config *config;
    const struct sr_node *id; /* of one of the nodes; the rest share its pool and region */
    const struct sr_strv *nodes;
    const struct sr_outcome *cause;
    bool counts; /* against the pool in that region */
};

/* Gives back those of the nodes that Slurm has starting. Waits as a task, and logs its failures;
 * reconcile finishes what they leave undone. */
void sr_fail_over(const struct sr_failover *failover);

/* The part of that which needs no state directory: gives back the nodes with this Reason, and the
 * other nodes of their jobs, which are told `why`. sr_jobs_release() must follow. */
int sr_give_back_with_jobs(const struct sr_failover *failover, const char *reason, const char *why,
                           struct sr_error *err);

/* Counts a node that Slurm has given up already, for not booting or for its health. */
int sr_count_bad_node(const struct sr_config *config, const struct sr_node *id, const char *why,
                      struct sr_error *err);
