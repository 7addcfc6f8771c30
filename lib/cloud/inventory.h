/* All that the cloud lists as this cluster's, by node. A listing can lag, so it only says where
 * to look: what it shows may be gone, and what it lacks may exist. */
#pragma once

#include "lib/cloud/cloud.h"

/* A NIC or disk that no VM has. */
struct sr_leftover {
    struct sr_leftover *next;
    char *id;       /* for sr_cloud_leftover_delete() */
    time_t created; /* that of the VM which it was made for */
};

struct sr_node_resources {
    struct sr_vm vm;
    struct sr_record record;
    struct sr_leftover *leftovers;
};

struct sr_inventory {
    bool is_periodic; /* the caller comes again, so a leftover or an address may show only then */
    bool has_subscription; /* its VMs were listed, and not only those of the config's groups */
    struct sr_strv names;
    void *by_node;

    /* VMs that have to do with this cluster, but are not proven its own, and so are left alone. */
    size_t foreign_vms;
    struct sr_error foreign_example; /* CAUSE; FIX */
};

/* Fails unless every list was read to its end. */
int sr_cloud_inventory(struct sr_cloud *cloud, struct sr_inventory *inventory,
                       struct sr_outcome *outcome);

/* An empty one if nothing is listed. */
const struct sr_node_resources *sr_inventory_find(const struct sr_inventory *inventory,
                                                  const char *name);

void sr_inventory_clear(struct sr_inventory *inventory);
