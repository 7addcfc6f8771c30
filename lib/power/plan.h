/* The decisions of starting and stopping a node, as pure functions of what has been seen. */
#pragma once

#include "lib/cloud/cloud.h"
#include "lib/slurm/held.h"
#include "lib/slurm/node.h"

/* Whether to begin or go on. `was_wanted` says that Slurm has had the node starting or up during
 * this run: an admin may start a node that is off, but one that has gone off is given up. */
bool sr_plan_may_start(enum sr_phase phase, bool was_wanted);
bool sr_plan_may_stop(enum sr_phase phase);

enum sr_vm_plan {
    SR_VM_CREATE,
    SR_VM_ADOPT,
    SR_VM_REPLACE,
    SR_VM_LEAVE, /* it is someone else's */
};

/* What a start that began at `began` does about the VM that has its node's name. */
enum sr_vm_plan sr_plan_vm(const struct sr_vm *vm, const struct sr_slurm_node *node, time_t began,
                           int64_t resume_timeout);

/* Whether the hold keeps its node's VM, which was made at `created`. */
bool sr_plan_hold_keeps_vm(const struct sr_held_output *held, time_t created);

/* Whether the hold lets its VM be deallocated, which wipes the scratch disks. */
bool sr_plan_may_deallocate(const struct sr_held_output *held, time_t now);

enum sr_record_plan {
    SR_RECORD_KEEP,
    SR_RECORD_WRITE,
    SR_RECORD_AWAIT, /* the cloud has it for another VM, which should be on its way out */
    SR_RECORD_LEAVE, /* it is wrong, and someone else's */
};

/* How a live node's name comes to resolve to its address. */
enum sr_record_plan sr_plan_record(const struct sr_record *record, const char *address);

/* A start is given up a little before Slurm would, since Slurm ends a job that it may not requeue.
 */
int64_t sr_plan_boot_timeout(int64_t resume_timeout);
