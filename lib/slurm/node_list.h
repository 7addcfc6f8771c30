/* A list of nodes, with what Slurm says of each. */
#pragma once

#include "lib/config/pool_region.h"
#include "lib/slurm/node.h"

struct sr_node_list {
    struct sr_strv names;
    struct sr_slurm_node *nodes;
};

void sr_node_list_clear(struct sr_node_list *list);
#define SR_NODE_LIST SR_CLEANUP(sr_node_list_clear)

/* Adds the names of a pool's nodes in one region. */
int sr_node_list_add(struct sr_node_list *list, struct sr_pool_region where, struct sr_error *err);

/* Adds the names of all pools' nodes, in the config's order. */
int sr_node_list_add_all(struct sr_node_list *list, const struct sr_config *config,
                         struct sr_error *err);

/* Asks Slurm about each name. */
int sr_node_list_ask(struct sr_node_list *list, struct sr_error *err);

/* Adds a pool's nodes in one region, and asks about them. */
int sr_node_list_load(struct sr_node_list *list, struct sr_pool_region where, struct sr_error *err);
