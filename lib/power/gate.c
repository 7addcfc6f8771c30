#include "lib/power/gate.h"

#include "lib/power/closure.h"
#include "lib/power/failover.h"
#include "lib/util/clock.h"
#include "lib/util/task.h"

enum {
    REPLY_PATIENCE_MS = 5000,
    ALLOCATION_PATIENCE_MS = 30000,
    GATHERING_MS = 50,
};

struct sr_gate {
    struct sr_gate *next;
    struct sr_closure closure; /* as the run found it */
    bool has_failed_lately;
    const struct sr_power_node *scout;
    bool is_scouting;
    struct sr_outcome refusal;
    struct sr_strv failed; /* waiting for their failover */
    bool is_failing_over;
};

static struct sr_gate *find_gate(const struct sr_power_node *node)
{
    struct sr_error ignored; /* then the pool counts as open */
    struct sr_power *power = node->power;
    const char *region = node->place.region->section.name;
    for (struct sr_gate *gate = power->gates; gate; gate = gate->next)
        if (gate->closure.pool == node->place.pool && gate->closure.region == region)
            return gate;
    struct sr_gate *gate = calloc(1, sizeof(*gate));
    if (!gate)
        return NULL;
    gate->closure =
        (struct sr_closure){.config = power->config, .pool = node->place.pool, .region = region};
    sr_closure_load(&gate->closure, &ignored);
    gate->has_failed_lately =
        gate->closure.setbacks.cause != SR_FAILURE_BOOT &&
        sr_cool_off_is_recent(&gate->closure.setbacks, &power->config->cluster, time(NULL));
    gate->next = power->gates;
    return power->gates = gate;
}

/* A job can get a node just before its pool closes. A node with no job is an admin's own try. */
static bool is_barred(const struct sr_power_node *node)
{
    return node->gate->closure.until > time(NULL) && node->slurm.has_job;
}

/* Quota and settings are refused in the reply, which is worth the wait. Lack of capacity shows
 * much later, so that is awaited only where it is likely. */
static void follow_scout(struct sr_power_node *node)
{
    struct sr_gate *gate = node->gate;
    if (gate->scout) {
        int64_t patience = gate->has_failed_lately ? ALLOCATION_PATIENCE_MS : REPLY_PATIENCE_MS;
        sr_task_wait_while(&gate->is_scouting, sr_now_ms() + patience);
        return;
    }
    gate->scout = node;
    gate->is_scouting = true;
}

int sr_gate_enter(struct sr_power_node *node, struct sr_outcome *outcome)
{
    struct sr_gate *gate = node->gate = find_gate(node);
    if (!gate)
        return sr_fail_no_memory(outcome);
    if (node->slurm.phase == SR_PHASE_UP || node->vm.is_ours)
        return 0;
    if (is_barred(node))
        return sr_fail_as(outcome, gate->closure.setbacks.cause ?: SR_FAILURE_TRANSIENT, "%s",
                          *gate->closure.cause ? gate->closure.cause : "its pool is closed there");
    follow_scout(node);
    if (gate->refusal.failure) {
        *outcome = gate->refusal;
        return -1;
    }
    node->is_asking = true;
    return 0;
}

static void end_scouting(const struct sr_power_node *node)
{
    if (node->gate && node->gate->scout == node)
        node->gate->is_scouting = false;
}

static bool resume_if_halted(struct sr_power_node *node)
{
    bool was_halted = node->is_halted;
    node->is_dropped &= !was_halted; /* Slurm's watcher sets it again if it has a reason too */
    node->is_asking = node->is_halted = false;
    return was_halted;
}

void sr_gate_note_accepted(struct sr_power_node *node)
{
    resume_if_halted(node);
    if (!node->gate->has_failed_lately)
        end_scouting(node);
}

void sr_gate_note_created(struct sr_power_node *node)
{
    struct sr_error ignored; /* at worst, the next cool-off is a longer one */
    struct sr_gate *gate = node->gate;
    end_scouting(node);
    if (!gate->has_failed_lately || gate->refusal.failure)
        return;
    gate->has_failed_lately = false;
    sr_closure_forgive(&gate->closure, &ignored);
}

/* In a large run, most nodes are still waiting for the request budget. */
static void refuse_others(const struct sr_power_node *node, const struct sr_outcome *cause)
{
    const struct sr_power *power = node->power;
    node->gate->refusal = *cause;
    for (struct sr_power_node *other = power->nodes; other < power->nodes + power->count; other++)
        if (other->gate == node->gate && other->is_asking && !other->is_dropped)
            other->is_halted = other->is_dropped = true;
}

void sr_gate_note_failed(struct sr_power_node *node, struct sr_outcome *outcome)
{
    if (resume_if_halted(node))
        *outcome = node->gate->refusal;
    bool is_refusal = outcome->failure == SR_FAILURE_CAPACITY ||
                      outcome->failure == SR_FAILURE_QUOTA || outcome->failure == SR_FAILURE_CONFIG;
    if (node->gate && !node->is_alone_at_fault && is_refusal && !node->gate->refusal.failure)
        refuse_others(node, outcome);
    end_scouting(node);
}

void sr_gate_fail_over(struct sr_power_node *node, const struct sr_outcome *cause)
{
    struct sr_gate alone = {0};
    bool counts = node->gate && !node->is_alone_at_fault;
    struct sr_gate *gate = counts ? node->gate : &alone;
    if (sr_strv_add(&gate->failed, node->place.name) < 0)
        return;
    sr_task_sleep(GATHERING_MS);
    SR_TURN bool *turn = sr_task_take_turn(&gate->is_failing_over);
    if (!turn || !sr_strv_has(&gate->failed, node->place.name))
        return;
    SR_STRV struct sr_strv nodes = gate->failed;
    gate->failed = (struct sr_strv){0};
    sr_fail_over(&(struct sr_failover){node->power->config, &node->place, &nodes, cause, counts});
}

void sr_gates_free(struct sr_gate *gates)
{
    while (gates) {
        SR_FREE struct sr_gate *gate = gates;
        gates = gate->next;
        sr_strv_clear(&gate->failed);
    }
}
