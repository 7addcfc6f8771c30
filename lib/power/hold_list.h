/* A snapshot of the job output that is held on VMs because it could not be delivered. It says
 * which VMs must not be deleted. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/held.h"
#include "lib/state/clock_jumps.h"

struct sr_hold_entry {
    struct sr_hold_entry *next;
    struct sr_held_output held;
    char node[];
};

/* The holds that Slurm has, as of one moment. Start with zeroes. */
struct sr_hold_list {
    struct sr_hold_entry *first;
    int64_t loaded_ms;
    struct sr_jumps jumps;
};

/* Replaces what it had. It leaves out the marks of nodes that are in service. */
int sr_hold_list_load(const struct sr_config *config, struct sr_hold_list *holds,
                      struct sr_error *err);

/* The same, with the marks of all nodes. */
int sr_hold_list_load_all(const struct sr_config *config, struct sr_hold_list *holds,
                          struct sr_error *err);

void sr_hold_list_clear(struct sr_hold_list *holds);

/* One that keeps the node's VM, which was made at `created`, or NULL. It has no texts but node. */
const struct sr_held_output *sr_hold_list_find(const struct sr_hold_list *holds, const char *node,
                                               time_t created);

/* Whether the node has holds, and for each hold_time is up and the OS disk has the output. */
bool sr_hold_list_allows_deallocation(const struct sr_hold_list *holds, const char *node);
