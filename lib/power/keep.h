/* VMs that hold output, and so must not be deleted. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/held.h"
#include "lib/state/clock_jumps.h"

struct sr_power_node;

/* The holds that Slurm has, as of one moment. Start with zeroes. */
struct sr_holds {
    struct sr_hold_entry *first;
    int64_t loaded_ms;
    struct sr_jumps jumps;
};

/* Replaces what it had. It leaves out the marks of nodes that are in service. */
int sr_holds_load(const struct sr_config *config, struct sr_holds *holds, struct sr_error *err);
void sr_holds_clear(struct sr_holds *holds);

/* One that keeps the node's VM, which was made at `created`, or NULL. It has no texts but node. */
const struct sr_held_output *sr_holds_find(const struct sr_holds *holds, const char *node,
                                           time_t created);

/* Whether the node has holds, and for each hold_time is up and the OS disk has the output. */
bool sr_holds_allow_deallocation(const struct sr_holds *holds, const char *node);

/* 1 if node->vm holds output, with the reason to keep it in `why`; 0 if not; or -1. */
int sr_power_vm_is_kept(struct sr_power_node *node, struct sr_error *why);

/* For a node that Slurm has powered down. If its VM holds output, this logs that, keeps jobs off
 * the node, deallocates the VM if that is due, and returns 1. Returns 0 if the VM may go, and -1,
 * logged, if that is not certain. */
int sr_power_keep(struct sr_power_node *node);
