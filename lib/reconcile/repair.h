/* Repairs one node, as an operation for sr_power_run(). With the node locked, it checks again
 * what the listings showed, and then acts. */
#pragma once

#include "lib/cloud/inventory.h"
#include "lib/cost/vm_lives.h"
#include "lib/power/context.h"
#include "lib/reconcile/pass.h"
#include "lib/reconcile/repair_plan.h"

/* The context of a run of sr_repair_operation. */
struct sr_survey {
    const struct sr_reconcile *reconcile;
    struct sr_inventory inventory;
    struct sr_hold_list holds;
    struct sr_vm_lives metered;
};

extern const struct sr_power_operation sr_repair_operation;

/* The facts about a node as the listings have them. */
struct sr_repair_facts sr_survey_facts(const struct sr_survey *survey, const char *name,
                                       const struct sr_slurm_node *slurm);
