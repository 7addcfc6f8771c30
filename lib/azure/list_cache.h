/* A cache of Azure's lists of VMs, NICs and DNS records. One listing serves every task of every
 * program, so reads grow with pages and not with nodes. A listing can lag: what it lacks may
 * exist. */
#pragma once

#include "lib/azure/client.h"

/* What is listed, and what the summary has beside began_ms and next_ms. */
enum sr_list_kind {
    /* vms: {NAME: {state, created, group}}, of this cluster only. Group NULL is the subscription.
     */
    SR_LIST_VMS,
    /* addresses: {NAME: {created, address}}, of this cluster's VMs
     * loose_nics: [NAME], attached to no VM, whoever's they are */
    SR_LIST_NICS,
    /* records: {NAME: {owner, version}}, with the version only of ours */
    SR_LIST_RECORDS,
};

/* Waits for a listing that began after `after_ms`, and gives its summary, which is valid until
 * the task next waits. */
const cJSON *sr_list_cache_after(struct sr_cloud *cloud, enum sr_list_kind kind, const char *group,
                                 int64_t after_ms, struct sr_outcome *outcome);

/* The newest summary that this program has, or NULL. Never waits. */
const cJSON *sr_list_cache_latest(struct sr_cloud *cloud, enum sr_list_kind kind,
                                  const char *group);

void sr_list_caches_free(struct sr_list_cache *list_caches);
