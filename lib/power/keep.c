#include "lib/power/keep.h"

#include "lib/power/plan.h"
#include "lib/power/run.h"
#include "lib/util/clock.h"
#include "lib/util/text.h"

struct sr_hold_entry {
    struct sr_hold_entry *next;
    struct sr_held held;
    char node[];
};

static int add_entry(const struct sr_held *held, void *context, struct sr_error *err)
{
    struct sr_holds *holds = context;
    size_t size = strlen(held->node) + 1;
    struct sr_hold_entry *entry = malloc(sizeof(*entry) + size);
    if (!entry)
        return sr_fail_memory(err);
    entry->held = *held;
    entry->held.run = entry->held.directory = entry->held.reason = NULL;
    entry->held.node = memcpy(entry->node, held->node, size);
    entry->next = holds->first;
    holds->first = entry;
    return 0;
}

void sr_holds_clear(struct sr_holds *holds)
{
    while (holds->first) {
        struct sr_hold_entry *entry = holds->first;
        holds->first = entry->next;
        free(entry);
    }
    holds->is_loaded = false;
}

struct sr_jumps sr_holds_clock_jumps(const struct sr_config *config)
{
    return sr_clock_jumps(config->cluster.state_dir, config->node.hold_time);
}

int sr_holds_load(const struct sr_config *config, struct sr_holds *holds, struct sr_error *err)
{
    struct sr_holds fresh = {.is_loaded = true, .jumps = sr_holds_clock_jumps(config)};
    if (sr_slurm_held_list(add_entry, &fresh, err) < 0) {
        sr_holds_clear(&fresh);
        return -1;
    }
    sr_holds_clear(holds);
    *holds = fresh;
    return 0;
}

const struct sr_held *sr_holds_find(const struct sr_holds *holds, const char *node, time_t created)
{
    for (const struct sr_hold_entry *entry = holds->first; entry; entry = entry->next)
        if (sr_equal(entry->node, node) && sr_plan_keeps(&entry->held, created - holds->jumps.back,
                                                         time(NULL) - holds->jumps.ahead))
            return &entry->held;
    return NULL;
}

/* One listing of the queue serves a whole run, however many nodes it has. */
int sr_power_vm_is_kept(struct sr_power_node *node, struct sr_error *why)
{
    struct sr_holds *holds = &node->power->holds;
    const struct sr_vm *vm = &node->vm;
    if (!vm->is_ours || vm->state == SR_VM_ABSENT || vm->state == SR_VM_DELETING)
        return 0;
    if (!holds->is_loaded && sr_holds_load(node->power->config, holds, why) < 0)
        return sr_fail_within(why, "cannot tell whether it holds output");
    const struct sr_held *held = sr_holds_find(holds, node->place.name, vm->created);
    if (!held)
        return 0;
    sr_error_set(why, "it holds the output of job %u, until %s at most; see `sregion held`",
                 held->job_id, sr_local_time(held->until).text);
    return 1;
}

int sr_power_keep(struct sr_power_node *node)
{
    struct sr_error why;
    int is_kept = sr_power_vm_is_kept(node, &why);
    if (is_kept == 0)
        return 0;
    sr_power_log(node, is_kept < 0 ? LOG_ERR : LOG_WARNING, NULL, "keeping its VM: %s", why.text);
    if (is_kept < 0 || !node->slurm.is_cloud || node->slurm.has_job ||
        sr_plan_is_admins(&node->slurm))
        return is_kept;
    if (sr_slurm_node_set_down(node->place.name, SR_KEPT_REASON, &why) == 0)
        return 1;
    sr_power_log(node, LOG_ERR, NULL, "%s", why.text);
    return -1;
}
