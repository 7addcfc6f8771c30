/* Decides whether to create, adopt, replace or keep a node's VM, and what to do with its DNS
 * record. */
#include "lib/power/plan.h"

#include <sys/param.h>

#include "lib/util/text.h"

enum {
    LEAD_SECONDS = 90 /* more than the timer's period */
};

int64_t sr_plan_boot_timeout(int64_t resume_timeout)
{
    return resume_timeout - MIN(LEAD_SECONDS, resume_timeout / 4);
}

bool sr_plan_may_start(enum sr_phase phase, bool was_wanted)
{
    return phase == SR_PHASE_STARTING || phase == SR_PHASE_UP ||
           (phase == SR_PHASE_OFF && !was_wanted);
}

bool sr_plan_may_stop(enum sr_phase phase)
{
    return phase != SR_PHASE_STARTING && phase != SR_PHASE_UP;
}

enum sr_vm_plan sr_plan_vm(const struct sr_vm *vm, const struct sr_slurm_node *node, time_t began,
                           int64_t resume_timeout)
{
    if (vm->state == SR_VM_ABSENT)
        return SR_VM_CREATE;
    if (!vm->is_ours)
        return SR_VM_LEAVE;
    if (vm->state == SR_VM_DELETING)
        return SR_VM_REPLACE;
    /* It may be running jobs; or it is our own request, whose reply was lost. */
    if (node->phase == SR_PHASE_UP || vm->created >= began)
        return SR_VM_ADOPT;
    /* Slurm takes no slurmd that booted before it asked for the node. */
    bool has_served = node->slurmd_started >= vm->created;
    bool is_overdue = began - vm->created >= resume_timeout;
    return vm->state == SR_VM_FAILED || has_served || is_overdue ? SR_VM_REPLACE : SR_VM_ADOPT;
}

bool sr_plan_hold_keeps_vm(const struct sr_held_output *held, time_t created)
{
    return held->is_keep_alive_running || held->is_mark || held->submitted >= created;
}

bool sr_plan_may_deallocate(const struct sr_held_output *held, time_t now)
{
    return held->is_placeholder && held->is_saved && now >= held->until;
}

enum sr_record_plan sr_plan_record(const struct sr_record *record, const char *address)
{
    if (sr_equal(record->address, address))
        return SR_RECORD_KEEP;
    if (record->owner == SR_RECORD_AUTOMATIC)
        return SR_RECORD_AWAIT;
    return record->owner == SR_RECORD_FOREIGN ? SR_RECORD_LEAVE : SR_RECORD_WRITE;
}
