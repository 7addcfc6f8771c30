#include "lib/power/plan.h"

#include "lib/slurm/retire.h"
#include "lib/util/text.h"

#define NEVER_REGISTERED "ResumeTimeout reached"
#define SILENT "Not responding"
#define REBOOTED "Node unexpectedly rebooted"
/* From 23.02 on, Slurm adds its reason after this to one that the node still has. */
#define AND " : "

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

bool sr_plan_keeps(const struct sr_held_output *held, time_t created)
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

static bool began_as(const char *reason, const char *first)
{
    const char *rest = sr_after_prefix(reason, first);
    return rest && (!*rest || sr_after_prefix(rest, AND));
}

bool sr_plan_is_admins(const struct sr_slurm_node *node)
{
    static const char *const slurms_own[] = {NEVER_REGISTERED, SILENT, REBOOTED};
    for (size_t i = 0; i < SR_COUNT(slurms_own); i++)
        if (began_as(node->reason, slurms_own[i]) && !node->is_draining)
            return false;
    return (node->is_down || node->is_draining) && !sr_after_prefix(node->reason, SR_OUR_REASON);
}

bool sr_plan_may_return(const struct sr_slurm_node *node)
{
    return node->phase == SR_PHASE_UP && node->is_down && !node->is_draining &&
           (sr_equal(node->reason, SILENT) || sr_equal(node->reason, REBOOTED) ||
            sr_equal(node->reason, SR_KEPT_REASON));
}

static bool is_wanted(const struct sr_slurm_node *node)
{
    return node->phase == SR_PHASE_STARTING || node->phase == SR_PHASE_UP ||
           (node->phase == SR_PHASE_OFF && (node->has_job || node->is_asked_up));
}

bool sr_plan_is_warm(const struct sr_slurm_node *node)
{
    return is_wanted(node) && !node->is_down && !node->is_draining;
}

bool sr_plan_may_warm(const struct sr_slurm_node *node)
{
    return node->phase == SR_PHASE_OFF && !is_wanted(node) && !node->is_down && !node->is_draining;
}

bool sr_plan_is_shut(const struct sr_slurm_node *node, bool with_starting)
{
    if (node->phase == SR_PHASE_UNKNOWN || node->phase == SR_PHASE_UP)
        return false;
    return with_starting || !is_wanted(node);
}

const char *sr_plan_blame(const struct sr_slurm_node *node)
{
    /* It had both when it joined. Many nodes can be left with a stale mount by one outage. */
    if (sr_after_prefix(node->reason, SR_UNHEALTHY_REASON "home:") ||
        sr_after_prefix(node->reason, SR_UNHEALTHY_REASON "DNS:"))
        return NULL;
    if (sr_after_prefix(node->reason, SR_UNHEALTHY_REASON) ||
        sr_after_prefix(node->reason, SR_OUTAGE_REASON))
        return sr_after_prefix(node->reason, SR_OUR_REASON " ");
    if (node->is_invalid)
        return *node->reason ? node->reason : "it does not match slurm.conf";
    if (sr_equal(node->reason, NEVER_REGISTERED) || strstr(node->reason, AND NEVER_REGISTERED))
        return NEVER_REGISTERED;
    return NULL;
}

static bool has_word(const char *text, const char *word, const char *separators)
{
    while (*text) {
        size_t length = strcspn(text, separators);
        if (length == strlen(word) && strncmp(text, word, length) == 0)
            return true;
        text += length + (text[length] != '\0');
    }
    return false;
}

bool sr_plan_may_use(const char *features, const char *required_nodes, const char *region)
{
    return (!*features || has_word(features, region, "[]()|&*,")) &&
           (!*required_nodes || has_word(required_nodes, region, "-"));
}
