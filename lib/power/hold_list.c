/* Copies Slurm's list of held output, and finds what it has on a node. */
#include "lib/power/hold_list.h"

#include "lib/power/plan.h"
#include "lib/util/clock.h"
#include "lib/util/text.h"

static int add_entry(const struct sr_held_output *held, void *context, struct sr_error *err)
{
    struct sr_hold_list *holds = context;
    size_t size = strlen(held->node) + 1;
    struct sr_hold_entry *entry = malloc(sizeof(*entry) + size);
    if (!entry)
        return sr_fail_memory(err);
    entry->held = *held;
    entry->held.run = entry->held.directory = entry->held.reason = entry->held.stays = NULL;
    entry->held.node = memcpy(entry->node, held->node, size);
    entry->next = holds->first;
    holds->first = entry;
    return 0;
}

void sr_hold_list_clear(struct sr_hold_list *holds)
{
    while (holds->first) {
        struct sr_hold_entry *entry = holds->first;
        holds->first = entry->next;
        free(entry);
    }
    holds->loaded_ms = 0;
}

static int load(const struct sr_config *config, bool has_all_marks, struct sr_hold_list *holds,
                struct sr_error *err)
{
    struct sr_hold_list fresh = {
        .jumps = sr_clock_jumps(config->cluster.state_dir, config->node.hold_time)};
    fresh.loaded_ms = sr_now_ms();
    if ((has_all_marks ? sr_slurm_held_list_all : sr_slurm_held_list)(add_entry, &fresh, err) < 0) {
        sr_hold_list_clear(&fresh);
        return -1;
    }
    sr_hold_list_clear(holds);
    *holds = fresh;
    return 0;
}

int sr_hold_list_load(const struct sr_config *config, struct sr_hold_list *holds,
                      struct sr_error *err)
{
    return load(config, false, holds, err);
}

int sr_hold_list_load_all(const struct sr_config *config, struct sr_hold_list *holds,
                          struct sr_error *err)
{
    return load(config, true, holds, err);
}

/* A mark is found only if there is nothing else. */
const struct sr_held_output *sr_hold_list_find(const struct sr_hold_list *holds, const char *node,
                                               time_t created)
{
    const struct sr_held_output *found = NULL;
    for (const struct sr_hold_entry *entry = holds->first; entry; entry = entry->next)
        if (sr_equal(entry->node, node) &&
            sr_plan_hold_keeps_vm(&entry->held, created - holds->jumps.back) &&
            (!found || found->is_mark))
            found = &entry->held;
    return found;
}

bool sr_hold_list_allows_deallocation(const struct sr_hold_list *holds, const char *node)
{
    bool is_due = false;
    for (const struct sr_hold_entry *entry = holds->first; entry; entry = entry->next) {
        if (!sr_equal(entry->node, node))
            continue;
        if (!sr_plan_may_deallocate(&entry->held, time(NULL)))
            return false;
        is_due |= !entry->held.is_deallocated;
    }
    return is_due;
}
