/* Chooses the probe of each pool and region with a lock that programs share, makes the other
 * nodes wait for it, and cancels their requests after a refusal. */
#include "lib/power/launch_gate.h"

#include <sys/param.h>

#include "lib/failover/closure.h"
#include "lib/failover/failover.h"
#include "lib/state/lock.h"
#include "lib/util/clock.h"
#include "lib/util/hash.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    REPLY_TIMEOUT_MS = 3000,
    REOPENED_TIMEOUT_MS = 30000,
    FAILOVER_TIMEOUT_MS = 1500, /* with Slurm's 3 s, a moved job has its requests within 5 */
    FAILOVER_SECONDS = 30,
    LARGE_START_NODES =
        200, /* past this the request budget sets the pace, and no wait is made up */
    GATHERING_MS = 50,
};

struct sr_launch_gate {
    struct sr_launch_gate *next;
    struct sr_closure closure; /* as the run found it */
    bool has_failed_lately;
    const struct sr_power_node *probe;
    bool is_probing;
    uint64_t lock_key;
    int64_t vm_timeout_ms; /* 0 if only the reply is awaited */
    int64_t deadline;
    struct sr_outcome refusal;
    struct sr_strv failed; /* waiting for their failover */
    bool is_failing_over;
};

/* Then these nodes are probably for jobs that have just lost time elsewhere. */
static bool follows_a_closing(const struct sr_config *config)
{
    struct sr_error ignored;
    SR_CLOSURES struct sr_closures closures = {0};
    sr_closures_load(config, &closures, &ignored);
    for (size_t i = 0; i < closures.count; i++) {
        const struct sr_failure_history *failures = &closures.items[i].failures;
        if (time(NULL) - (failures->until - failures->length) < FAILOVER_SECONDS)
            return true;
    }
    return false;
}

/* Quota and settings are refused in the reply, but a lack of capacity shows only later. */
static int64_t timeout_for_vm(const struct sr_power *power, bool has_failed_lately)
{
    struct sr_error ignored;
    size_t starting = power->count;
    int64_t timeout = power->config->cluster.capacity_wait * 1000;
    if (has_failed_lately)
        return MAX(timeout, REOPENED_TIMEOUT_MS);
    if (timeout && follows_a_closing(power->config))
        timeout = MIN(timeout, FAILOVER_TIMEOUT_MS);
    if (timeout && starting <= LARGE_START_NODES)
        sr_slurm_nodes_count(SR_PHASE_STARTING, &starting, &ignored);
    return starting > LARGE_START_NODES ? 0 : timeout;
}

static struct sr_launch_gate *find_gate(const struct sr_power_node *node)
{
    struct sr_error ignored; /* then the pool counts as open */
    struct sr_power *power = node->power;
    const struct sr_pool_region where = sr_node_where(&node->id);
    for (struct sr_launch_gate *gate = power->gates; gate; gate = gate->next)
        if (sr_pool_region_equal(gate->closure.where, where))
            return gate;
    struct sr_launch_gate *gate = calloc(1, sizeof(*gate));
    if (!gate)
        return NULL;
    gate->closure = (struct sr_closure){.config = power->config, .where = where};
    sr_closure_load(&gate->closure, &ignored);
    gate->has_failed_lately =
        !sr_cool_off_shows_at_boot(gate->closure.failures.cause) &&
        sr_cool_off_is_recent(&gate->closure.failures, &power->config->cluster, time(NULL));
    SR_FREE char *lock_name = sr_format("%s/%s", where.pool->section.name, where.region);
    gate->lock_key = sr_hash(lock_name ?: where.region);
    gate->vm_timeout_ms = timeout_for_vm(power, gate->has_failed_lately);
    gate->next = power->gates;
    return power->gates = gate;
}

/* A job can get a node just before its pool closes. A node with no job is an admin's own try. */
static bool is_barred(const struct sr_power_node *node)
{
    const struct sr_closure *closure = &node->gate->closure;
    return closure->until > time(NULL) && node->slurm.has_job &&
           !sr_equal(closure->canary, node->id.name);
}

static void end_probing(const struct sr_power_node *node)
{
    if (!node->gate || node->gate->probe != node)
        return;
    node->gate->is_probing = false;
    sr_lock_release(node->power->lock_fd, node->gate->lock_key);
}

/* Another program's probe lets go of the lock when it is content, or has closed the pool. */
static void probe(struct sr_power_node *node)
{
    struct sr_error ignored; /* then the pool counts as it did before */
    struct sr_launch_gate *gate = node->gate;
    gate->probe = node;
    gate->is_probing = true;
    gate->deadline = sr_now_ms() + (gate->vm_timeout_ms ?: REPLY_TIMEOUT_MS);
    bool leads = sr_lock_try(node->power->lock_fd, gate->lock_key);
    if (!leads)
        sr_lock_wait(node->power->lock_fd, gate->lock_key, gate->deadline);
    sr_closure_load(&gate->closure, &ignored);
    if (!leads)
        end_probing(node);
}

int sr_launch_gate_enter(struct sr_power_node *node, struct sr_outcome *outcome)
{
    struct sr_launch_gate *gate = node->gate = find_gate(node);
    if (!gate)
        return sr_fail_no_memory(outcome);
    if (node->slurm.phase == SR_PHASE_UP || node->vm.is_ours)
        return 0;
    if (!is_barred(node) && gate->probe)
        sr_task_wait_while(&gate->is_probing, gate->deadline);
    else if (!is_barred(node))
        probe(node);
    if (gate->refusal.failure) {
        *outcome = gate->refusal;
        return -1;
    }
    if (is_barred(node) && gate->closure.is_by_admin)
        return sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "an admin has closed its pool there");
    if (is_barred(node))
        return sr_fail_as(outcome, gate->closure.failures.cause ?: SR_FAILURE_TRANSIENT, "%s",
                          *gate->closure.cause ? gate->closure.cause : "its pool is closed there");
    node->is_asking = true;
    return 0;
}

static bool resume_if_halted(struct sr_power_node *node)
{
    bool was_halted = node->is_halted;
    node->is_dropped &= !was_halted; /* Slurm's watcher sets it again if it has a reason too */
    node->is_asking = node->is_halted = false;
    return was_halted;
}

void sr_launch_gate_note_accepted(struct sr_power_node *node)
{
    resume_if_halted(node);
    if (!node->gate->vm_timeout_ms)
        end_probing(node);
}

void sr_launch_gate_note_waiting(const struct sr_power_node *node)
{
    if (sr_now_ms() >= node->gate->deadline)
        end_probing(node);
}

void sr_launch_gate_note_created(struct sr_power_node *node)
{
    struct sr_error ignored; /* at worst, the next cool-off is a longer one */
    struct sr_launch_gate *gate = node->gate;
    end_probing(node);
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

void sr_launch_gate_note_failed(struct sr_power_node *node, struct sr_outcome *outcome)
{
    if (resume_if_halted(node))
        *outcome = node->gate->refusal;
    bool is_refusal = outcome->failure == SR_FAILURE_CAPACITY ||
                      outcome->failure == SR_FAILURE_QUOTA || outcome->failure == SR_FAILURE_CONFIG;
    if (node->gate && !node->is_alone_at_fault && is_refusal && !node->gate->refusal.failure)
        refuse_others(node, outcome);
    if (!node->gate || node->gate->probe != node)
        return;
    node->gate->is_probing = false;
    /* Other programs must find the pool closed, which the failover sees to. */
    if (!node->gate->refusal.failure || sr_task_is_cancelled())
        end_probing(node);
}

static void fail_over_together(struct sr_power_node *node, const struct sr_outcome *cause)
{
    struct sr_launch_gate alone = {0};
    bool counts = node->gate && !node->is_alone_at_fault;
    struct sr_launch_gate *gate = counts ? node->gate : &alone;
    if (sr_strv_add(&gate->failed, node->id.name) < 0)
        return;
    sr_task_sleep(GATHERING_MS);
    SR_TURN bool *turn = sr_task_take_turn(&gate->is_failing_over);
    if (!turn || !sr_strv_has(&gate->failed, node->id.name))
        return;
    SR_STRV struct sr_strv nodes = gate->failed;
    gate->failed = (struct sr_strv){0};
    sr_fail_over(&(struct sr_failover){node->power->config, &node->id, &nodes, cause, counts});
}

void sr_launch_gate_fail_over(struct sr_power_node *node, const struct sr_outcome *cause)
{
    fail_over_together(node, cause);
    end_probing(node);
}

void sr_launch_gates_free(struct sr_launch_gate *gates)
{
    while (gates) {
        SR_FREE struct sr_launch_gate *gate = gates;
        gates = gate->next;
        sr_strv_clear(&gate->failed);
    }
}
