/* Schedules tasks, each on a stack of its own, and polls while all of them wait. */
#include "lib/util/task.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <ucontext.h>

#include "lib/util/clock.h"

enum {
    STACK_BYTES = 512 << 10, /* only the pages that are touched take memory */
    GUARD_BYTES = 64 << 10,
    MAX_ALIVE = 16384, /* each stack is two of the kernel's 65,530 mappings */
    LONGEST_POLL_MS = 1000,
};

/* The tasks of one call of sr_tasks_run(). */
struct group {
    void (*body)(size_t index, void *context);
    void *context;
    size_t count;
    size_t started;
    size_t running;
    bool is_unchanged;
};

struct task {
    ucontext_t registers;
    char *stack;
    struct group *group;
    size_t index;
    bool finished;
    const bool *cancel;
    const bool *waits_while;
    int64_t deadline;
};

struct scheduler {
    ucontext_t registers;
    struct task **alive;
    size_t alive_count;
};

static struct task outside; /* stands for the caller when no task runs */
static struct task *current = &outside;
static struct scheduler *scheduler;
static void (*poller)(void *context, int timeout_ms);
static void *poller_context;

void sr_tasks_set_poller(void (*poll)(void *context, int timeout_ms), void *context)
{
    poller = poll;
    poller_context = context;
}

static void idle_until(int64_t deadline)
{
    int64_t left = MAX(0, MIN(deadline - sr_now_ms(), LONGEST_POLL_MS));
    if (poller)
        poller(poller_context, (int)left);
    else
        sr_sleep_ms(left);
}

static int64_t wake_time(const struct task *task)
{
    bool woken = (task->cancel && *task->cancel) || (task->waits_while && !*task->waits_while);
    return woken ? 0 : task->deadline;
}

void sr_task_cancel_on(const bool *flag)
{
    current->cancel = flag;
}

bool sr_task_is_cancelled(void)
{
    return current->cancel && *current->cancel;
}

bool sr_task_wait_while(const bool *flag, int64_t deadline)
{
    current->waits_while = flag;
    current->deadline = deadline;
    while (wake_time(current) > sr_now_ms()) {
        if (current == &outside)
            idle_until(deadline);
        else
            swapcontext(&current->registers, &scheduler->registers);
    }
    current->waits_while = NULL;
    return !sr_task_is_cancelled();
}

bool sr_task_sleep(int64_t milliseconds)
{
    return sr_task_wait_while(NULL, sr_now_ms() + milliseconds);
}

static void wait_regardless(const bool *flag, int64_t deadline)
{
    const bool *cancel = SR_TAKE(current->cancel);
    sr_task_wait_while(flag, deadline);
    current->cancel = cancel;
}

void sr_task_finish_while(const bool *flag)
{
    wait_regardless(flag, SR_FOREVER);
}

void sr_task_pause(int64_t milliseconds)
{
    wait_regardless(NULL, sr_now_ms() + milliseconds);
}

bool *sr_task_take_turn(bool *busy)
{
    if (!sr_task_wait_while(busy, SR_FOREVER))
        return NULL;
    *busy = true;
    return busy;
}

static void enter_task(void)
{
    struct group *group = current->group;
    group->body(current->index, group->context);
    group->running--;
    group->is_unchanged = false;
    current->finished = true;
}

static void free_task(struct task *task)
{
    if (task->stack != MAP_FAILED)
        munmap(task->stack, GUARD_BYTES + STACK_BYTES);
    free(task);
}

static int prepare_task(struct task *task)
{
    task->stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (task->stack == MAP_FAILED || mprotect(task->stack, GUARD_BYTES, PROT_NONE) < 0 ||
        getcontext(&task->registers) < 0)
        return -1;
    task->registers.uc_stack =
        (stack_t){.ss_sp = task->stack + GUARD_BYTES, .ss_size = STACK_BYTES};
    task->registers.uc_link = &scheduler->registers;
    makecontext(&task->registers, enter_task, 0);
    return 0;
}

static bool add_task(struct group *group)
{
    struct task *task = calloc(1, sizeof(*task));
    if (!task)
        return false;
    if (prepare_task(task) < 0) {
        free_task(task);
        return false;
    }
    task->group = group;
    task->index = group->started++;
    group->running++;
    scheduler->alive[scheduler->alive_count++] = task;
    return true;
}

static void switch_to(struct task *task)
{
    current = task;
    swapcontext(&scheduler->registers, &task->registers);
    current = &outside;
}

/* Returns when the next task is due, which is at once if one ran: it may have woken others. */
static int64_t run_due_tasks(void)
{
    int64_t now = sr_now_ms();
    int64_t next = SR_FOREVER;
    size_t kept = 0;
    for (size_t i = 0; i < scheduler->alive_count; i++) {
        struct task *task = scheduler->alive[i];
        int64_t due = wake_time(task);
        next = MIN(next, due);
        if (due <= now)
            switch_to(task);
        if (task->finished)
            free_task(task);
        else
            scheduler->alive[kept++] = task;
    }
    scheduler->alive_count = kept;
    return next;
}

/* Returns whether there is more to wait for: a task of the group's, or room for one. */
static bool start_tasks(struct group *group)
{
    while (group->started < group->count) {
        if (scheduler->alive_count == MAX_ALIVE)
            return true;
        if (!add_task(group))
            break;
    }
    return group->running > 0;
}

static void run_within_task(struct group *group)
{
    while (start_tasks(group)) {
        group->is_unchanged = true;
        wait_regardless(&group->is_unchanged, sr_now_ms() + LONGEST_POLL_MS);
    }
}

static void run_from_outside(struct group *group)
{
    SR_FREE struct task **alive = calloc(MAX_ALIVE, sizeof(struct task *));
    struct scheduler own = {.alive = alive};
    for (scheduler = &own; alive && start_tasks(group);)
        idle_until(run_due_tasks());
    scheduler = NULL;
}

int sr_tasks_run(size_t count, void (*body)(size_t index, void *context), void *context,
                 struct sr_error *err)
{
    struct group group = {.body = body, .context = context, .count = count};
    if (scheduler)
        run_within_task(&group);
    else
        run_from_outside(&group);
    return group.started < count ? sr_fail_memory(err) : 0;
}
