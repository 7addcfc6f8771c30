/* Runs a task for each node under that node's lock, and polls Slurm to cancel those that are no
 * longer wanted. */
#include "lib/power/run.h"

#include "lib/power/launch_gate.h"
#include "lib/state/lock.h"
#include "lib/util/clock.h"
#include "lib/util/hash.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    WATCH_INTERVAL_MS = 2000,
    PERIODIC_SECONDS = 120,
    OVERTIME_SECONDS = 3600, /* a zone takes a quarter of an hour for a thousand records */
};

struct run {
    struct sr_power *power;
    struct sr_strv names;
    struct sr_power_node *nodes;
    size_t finished;
    size_t failed;
    bool has_work;
};

static void clear_run(struct run *run)
{
    sr_strv_clear(&run->names);
    sr_launch_gates_free(SR_TAKE(run->power->gates));
    sr_hold_list_clear(&run->power->holds);
    sr_slurm_addresses_clear(&run->power->addresses);
    free(run->nodes);
}

/* Slurm is asked after the lock is taken: before that, its answer could go stale. */
static int work_on(struct sr_power_node *node)
{
    const struct sr_power_operation *operation = node->power->operation;
    struct sr_outcome outcome = {0};
    if (!sr_lock_wait(node->power->lock_fd, sr_hash(node->id.name),
                      operation->is_periodic ? 0 : SR_FOREVER))
        return operation->is_periodic ? 0 : -1;
    node->locked_ms = sr_now_ms();
    if (sr_power_ask_slurm(node, &outcome) < 0)
        return sr_power_report(node, &outcome, operation->verb);
    return node->is_dropped ? -1 : operation->work(node);
}

/* Slurm changing its mind is no failure. */
static bool explain_drop(const struct sr_power_node *node)
{
    static const char *const phases[] = {[SR_PHASE_UNKNOWN] = "no such node",
                                         [SR_PHASE_OFF] = "it off",
                                         [SR_PHASE_STARTING] = "it starting",
                                         [SR_PHASE_UP] = "it up",
                                         [SR_PHASE_STOPPING] = "it stopping"};
    const char *verb = node->power->operation->verb;
    if (node->power->is_overdue && node->power->operation->is_periodic) {
        sr_power_log(node, LOG_INFO, NULL, "the next run will go on with it");
        return true;
    }
    if (node->power->is_overdue) {
        sr_power_log(node, LOG_ERR, NULL, "cannot %s: out of time; look for its VM", verb);
        return false;
    }
    sr_power_log(node, LOG_INFO, NULL, "will not %s: Slurm has %s", verb,
                 phases[node->slurm.phase]);
    return node->slurm.phase != SR_PHASE_UNKNOWN;
}

static void run_node(struct run *run, struct sr_power_node *node)
{
    sr_task_cancel_on(&node->is_dropped);
    if (work_on(node) < 0 && !(sr_task_is_cancelled() && explain_drop(node)))
        run->failed++;
    sr_power_unlock(node);
    sr_power_note_published(node);
    sr_vm_clear(&node->vm);
    run->has_work = ++run->finished < run->names.count;
}

static void drop_if_late(struct sr_power_node *node)
{
    if (node->give_up_at && time(NULL) >= node->give_up_at && !node->is_dropped &&
        node->slurm.phase == SR_PHASE_STARTING)
        node->is_dropped = node->is_late = true;
}

static void watch_slurm(struct run *run)
{
    struct sr_power *power = run->power;
    int64_t longest = power->config->cluster.resume_timeout + OVERTIME_SECONDS;
    int64_t deadline =
        sr_now_ms() + (power->operation->is_periodic ? PERIODIC_SECONDS : longest) * 1000;
    SR_FREE struct sr_slurm_node *states = calloc(run->names.count, sizeof(*states));
    while (sr_task_wait_while(&run->has_work, sr_now_ms() + WATCH_INTERVAL_MS) && run->has_work) {
        struct sr_error ignored; /* without news, what Slurm said last stands */
        bool has_news = states && sr_slurm_nodes_load(&run->names, states, &ignored) == 0;
        power->is_overdue = sr_now_ms() > deadline;
        for (size_t i = 0; i < run->names.count; i++) {
            if (has_news)
                sr_power_note_slurm(&run->nodes[i], &states[i]);
            run->nodes[i].is_dropped |= power->is_overdue;
            drop_if_late(&run->nodes[i]);
        }
    }
}

static void run_task(size_t index, void *context)
{
    struct run *run = context;
    if (index == 0)
        watch_slurm(run);
    else
        run_node(run, &run->nodes[index - 1]);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static char **sorted_view(const struct sr_strv *list)
{
    char **view = calloc(list->count + 1, sizeof(*view));
    for (size_t i = 0; view && i < list->count; i++)
        view[i] = list->items[i];
    if (view)
        qsort(view, list->count, sizeof(*view), compare_names);
    return view;
}

static int add_node(struct run *run, const char *name, bool is_multi_node)
{
    struct sr_power_node *node = &run->nodes[run->names.count];
    if (sr_strv_add(&run->names, name) < 0)
        return -1;
    *node = (struct sr_power_node){
        .power = run->power, .is_multi_node = is_multi_node, .vm.name = name};
    if (!sr_node_find(run->power->config, name, &node->id))
        node->id = (struct sr_node){.name = name};
    run->power->multi_node_unpublished += is_multi_node;
    return 0;
}

/* Adds the node if it is in the sorted view, and has not been added. */
static int add_once(struct run *run, char **sorted, size_t count, bool *is_added, const char *name,
                    bool is_multi_node)
{
    char **found = bsearch(&name, sorted, count, sizeof(*sorted), compare_names);
    if (!found || is_added[found - sorted])
        return 0;
    is_added[found - sorted] = true;
    return add_node(run, *found, is_multi_node);
}

/* Each name once: wide jobs' first and in their order, then the rest by name. */
static int add_nodes(struct run *run, const struct sr_strv *names, const struct sr_strv *wide)
{
    SR_FREE char **all = sorted_view(names);
    SR_FREE bool *is_added = calloc(names->count + 1, sizeof(*is_added));
    run->nodes = calloc(names->count + 1, sizeof(*run->nodes));
    if (!all || !is_added || !run->nodes)
        return -1;
    size_t count = 0;
    for (char **name = all; *name; name++)
        if (!sr_equal(name[0], name[1]))
            all[count++] = *name;
    sr_strv_foreach (name, wide)
        if (add_once(run, all, count, is_added, name, true) < 0)
            return -1;
    for (size_t i = 0; i < count; i++)
        if (add_once(run, all, count, is_added, all[i], false) < 0)
            return -1;
    return 0;
}

int sr_power_run(struct sr_power *power, const struct sr_strv *names, const struct sr_strv *wide,
                 struct sr_error *err)
{
    SR_CLEANUP(clear_run) struct run run = {.power = power, .has_work = true};
    if (add_nodes(&run, names, wide) < 0)
        return sr_fail_memory(err);
    if (run.names.count == 0)
        return 0;
    SR_CLOUD struct sr_cloud *cloud = sr_cloud_open_beside(power->config, power->beside, err);
    if (!cloud)
        return -1;
    SR_RESOLVER struct sr_resolver *resolver = sr_resolver_new(power->config, err);
    if (!resolver)
        sr_log(LOG_WARNING, "%s; names will not be checked", err->text);
    SR_CLOSE int lock_fd = sr_state_open_file(power->config->cluster.state_dir, SR_NODE_LOCKS, err);
    if (lock_fd < 0)
        sr_log(LOG_WARNING, "%s; working without locks or a shared request budget", err->text);
    power->cloud = cloud;
    power->resolver = resolver;
    power->lock_fd = lock_fd;
    power->nodes = run.nodes;
    power->names = &run.names;
    power->count = run.names.count;
    power->reads_by_page = power->count >= SR_MANY_NODES && !power->operation->is_periodic;
    power->began = time(NULL);
    power->has_multi_node_unpublished = power->multi_node_unpublished > 0;
    if (sr_tasks_run(run.names.count + 1, run_task, &run, err) < 0)
        return -1;
    if (run.failed)
        return sr_fail(err, "could not %s %zu of %zu nodes", power->operation->verb, run.failed,
                       run.names.count);
    return 0;
}
