/* Tells this cluster's controllers from those of a copy that has the same sregion.conf. A
 * controller's id is CLUSTERNAME@HOST:PORT/ADDRESS, from slurm.conf, and so needs no stored state.
 * The address is left out where a host's name has none, or only a loopback address. Pure. */
#pragma once

#include "lib/config/config.h"

/* Whether one of the ids, which have commas between them, is this cluster's, now or formerly.
 * True while the cluster's own are unknown, as they are to commands that only report. */
bool sr_is_our_controller(const struct sr_cluster_config *cluster, const char *ids);
