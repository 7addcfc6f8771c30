/* The nodes of one run that share a pool and a region learn from each other. One asks first, none
 * asks after a refusal, and those that fail together fail over together. */
#pragma once

#include "lib/power/run.h"

/* Waits for the node's turn to ask for a VM. Fails with the cause if that would be in vain. */
int sr_gate_enter(struct sr_power_node *node, struct sr_outcome *outcome);

/* The cloud has taken the request, or has made the VM. */
void sr_gate_note_accepted(struct sr_power_node *node);
void sr_gate_note_created(struct sr_power_node *node);

/* The start has ended early. If a refusal cancelled it, this undoes that and gives the cause. */
void sr_gate_note_failed(struct sr_power_node *node, struct sr_outcome *outcome);

/* Returns once the node has been given back, or could not be. */
void sr_gate_fail_over(struct sr_power_node *node, const struct sr_outcome *cause);

void sr_gates_free(struct sr_gate *gates);
