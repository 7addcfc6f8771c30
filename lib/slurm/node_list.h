/* A list of nodes, with what Slurm says of each. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/node.h"

struct sr_node_list {
    struct sr_strv names;
    struct sr_slurm_node *nodes;
};

void sr_node_list_clear(struct sr_node_list *members);
#define SR_NODE_LIST SR_CLEANUP(sr_node_list_clear)

/* Adds the names of all pools' nodes, in the config's order. */
int sr_node_list_add_all(struct sr_node_list *members, const struct sr_config *config,
                         struct sr_error *err);

/* Asks Slurm about each name. */
int sr_node_list_ask(struct sr_node_list *members, struct sr_error *err);

/* Adds a pool's nodes in one region, or for NULL in all, best first, and asks about them. */
int sr_node_list_load(struct sr_node_list *members, const struct sr_pool *pool, const char *region,
                      struct sr_error *err);
