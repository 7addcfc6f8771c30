/* Nodes' addresses in Slurm. The cloud soon gives a deleted VM's address to the next VM, and any
 * slurmd answers a ping or runs a script, whichever node it was meant for. So an address must be
 * taken from the node that had it before another node gets it. */
#pragma once

#include "lib/power/context.h"
#include "lib/slurm/node_state.h"

#define SR_ABSENT_CAUSE "its VM was stopped or deleted"
#define SR_ABSENT_REASON SR_OUR_REASON " absent: " SR_ABSENT_CAUSE

/* These give the placeholder to nodes that are starting and have no address yet. They log their
 * failures. */
void sr_power_addresses_reserve(const struct sr_strv *names);
void sr_power_address_reserve(const struct sr_power_node *node);

/* Gives Slurm the address of node->vm, after taking it from any other node. Fails with
 * SR_FAILURE_CONFLICT if that node's VM turns out to have it. */
int sr_power_address_assign(struct sr_power_node *node, struct sr_outcome *outcome);

/* For a node that is up and has no VM: takes its address away, ends its jobs, and has Slurm power
 * it down unless an admin has set it aside. */
int sr_power_node_abandon(const struct sr_power_node *node, struct sr_error *err);
