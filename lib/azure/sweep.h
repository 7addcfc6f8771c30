/* One listing of a resource group's VMs and NICs serves every task of every program, so that
 * reads grow with pages and not with nodes. A listing can lag: what it lacks may exist. */
#pragma once

#include "lib/azure/client.h"

/* Waits for a listing that began after `after_ms`, and gives its summary, which is valid until
 * the task next waits:
 *   began_ms, next_ms
 *   vms:        {NAME: {state, created, group, address}}, of this cluster only
 *   loose_nics: [NAME], attached to no VM, whoever's they are
 * Group NULL lists the whole subscription, without NICs. */
const cJSON *sr_sweep_after(struct sr_cloud *cloud, const char *group, int64_t after_ms,
                            struct sr_outcome *outcome);

void sr_sweeps_free(struct sr_sweep *sweeps);
