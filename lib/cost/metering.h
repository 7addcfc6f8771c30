/* Records in the usage ledger when VMs and jobs ran. A failure here stops no node. */
#pragma once

#include "lib/cloud/cloud.h"
#include "lib/cost/vm_lives.h"
#include "lib/slurm/node.h"

/* Notes that the node's VM exists, or is gone, as the cloud has just said. */
int sr_metering_note_vm(const struct sr_config *config, const struct sr_node *node,
                        const struct sr_vm *vm, const struct sr_slurm_node *slurm,
                        struct sr_error *err);

/* Whether the open records and a listing differ about a node, so that its VM should be read. */
bool sr_metering_disagrees(const struct sr_vm_lives *open, const char *name,
                           const struct sr_vm *listed, const struct sr_slurm_node *slurm);

/* Reconcile's part: records jobs and the ends of boots, and drops what is too old. */
int sr_metering_sample(const struct sr_config *config, struct sr_error *err);
