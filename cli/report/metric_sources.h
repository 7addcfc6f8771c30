/* What each metric is. A source that fails adds none of its own. */
#pragma once

#include "cli/report/cluster_status.h"
#include "cli/report/metric_list.h"

/* Prices, ceilings and spending, from the config and the state directory alone. */
int sr_metrics_add_ledger(struct sr_metrics *metrics, const struct sr_config *config,
                          struct sr_error *err);

/* Nodes, closures and held output. Fills in `status`. */
int sr_metrics_add_slurm(struct sr_metrics *metrics, const struct sr_config *config,
                         struct sr_status *status, struct sr_error *err);

/* Where a ceiling holds nodes back, which takes both of those. */
int sr_metrics_add_ceiling(struct sr_metrics *metrics, const struct sr_config *config,
                           struct sr_error *err);

/* VMs. `status` must have Slurm's side. */
int sr_metrics_add_cloud(struct sr_metrics *metrics, struct sr_status *status,
                         struct sr_error *err);
