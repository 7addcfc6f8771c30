#include "plugin/node/job/hold.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <time.h>

#include "lib/slurm/held.h"
#include "lib/state/jumps.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/base/supervise.h"
#include "plugin/node/job/commands.h"
#include "plugin/node/job/send.h"
#include "plugin/node/job/stand_in.h"
#include "plugin/node/job/story.h"
#include "plugin/node/stage/path.h"

enum { RETRY_SECONDS = 5, LOCK_RETRY_MS = 100 };

static void list_runs(const char *directory, struct sr_strv *paths)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    sr_list_names(fd, &names);
    sr_strv_foreach (name, &names)
        if (!strstr(name, ".lock"))
            sr_strv_take(paths, sr_path_join(directory, name));
}

/* Out of the way of the job's next run, should it be requeued to this node. */
static int set_aside(struct sr_run *run, struct sr_error *err)
{
    SR_FREE char *held = sr_path_join(SR_HELD_DIR, run->label);
    if (!held)
        return sr_fail_memory(err);
    if (rename(run->state_dir, held) < 0)
        return sr_fail(err, "cannot rename \"%s\": %m", run->state_dir);
    free(run->state_dir);
    run->state_dir = SR_TAKE(held);
    return 0;
}

/* A full OS disk must not cost the hold, so the record's failure is only logged. */
static void start_clock(const struct sr_config *config, struct sr_run *run, const char *reason)
{
    struct sr_error err;
    if (run->hold_until)
        return;
    sr_clock_jumps(SR_NODE_STATE, config->node.hold_time); /* for a later one to show against */
    if (sr_equal(reason, SR_REBOOTED))
        sr_story_of_reboot(config, run);
    else
        sr_story_of_hold(run, SR_EVENT_HELD, reason);
    run->hold_until = time(NULL) + config->node.hold_time;
    free(run->hold_reason);
    run->hold_reason = strdup(reason);
    if (sr_run_save(run, &err) < 0)
        sr_log(LOG_ERR, "%s", err.text);
}

static int settle(const struct sr_run *run, struct sr_error *err)
{
    int result = sr_run_remove(run, err);
    sr_stand_in_end(run);
    return result;
}

static int discard(const struct sr_run *run, const char *why, struct sr_error *err)
{
    sr_log(LOG_ERR, "job %s: its held output is discarded, because %s", run->label, why);
    SR_FREE char *text = sr_format("the output is discarded, because %s", why);
    sr_story_of_hold(run, SR_EVENT_HOLD_ENDED, text);
    return settle(run, err);
}

/* Returns SR_RELEASE_SIGNAL, SIGTERM, or 0 when the time is up. */
static int pause_for_signal(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SR_RELEASE_SIGNAL);
    sigaddset(&awaited, SIGTERM);
    int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_sec = RETRY_SECONDS});
    return number < 0 ? 0 : number;
}

static bool is_told_to_end(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

/* Whoever has the lock may be on its way out, so the wait has no limit but SIGTERM. */
static int await_lock(const char *path, int operation, struct sr_error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && flock(fd, operation | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || is_told_to_end()) {
            close(fd);
            fd = -1;
        } else {
            sr_sleep_ms(LOCK_RETRY_MS);
        }
    }
    return fd < 0 ? sr_fail(err, "cannot lock \"%s\": %m", path) : fd;
}

/* Returns 1 if the output is still held, 0 if it is settled, or -1. Call with the run locked. */
static int try_once(const struct sr_config *config, const struct sr_run *run, bool is_released,
                    struct sr_error *err)
{
    struct sr_sending sending = {config, run, SR_AFTER_JOB};
    sr_stand_in_provide(config, run, err); /* in an outage this fails until a later round */
    if (sr_supervise(sr_send_home, &sending, sr_usual_supervision(config, 0), err) == 0) {
        sr_log(LOG_INFO, "job %s: its held output is at home", run->label);
        sr_story_of_hold(run, SR_EVENT_HOLD_ENDED, "the output is at home");
        return settle(run, err);
    }
    if (time(NULL) - sr_clock_jumps(SR_NODE_STATE, config->node.hold_time).ahead >= run->hold_until)
        return discard(run, "hold_time is up", err);
    if (is_released || sr_stand_in_is_cancelled(run))
        return discard(run, "an admin released it", err);
    return 1;
}

/* SIGTERM may mean a reboot, after which the hold goes on, so it discards nothing. */
static int try_until_settled(const struct sr_config *config, const struct sr_run *run,
                             struct sr_error *err)
{
    for (int signal_number = 0; signal_number != SIGTERM; signal_number = pause_for_signal()) {
        int result = try_once(config, run, signal_number == SR_RELEASE_SIGNAL, err);
        if (result <= 0)
            return result;
    }
    return 0;
}

/* The stand-in comes before the watcher can see the run, or both might submit one. */
int sr_hold_output(const struct sr_config *config, struct sr_run *run, const char *reason,
                   struct sr_error *err)
{
    sr_log(LOG_ERR, "job %s: its output is held in %s: %s", run->label, run->data_dir, reason);
    start_clock(config, run, reason);
    if (sr_stand_in_provide(config, run, err) == 0 && set_aside(run, err) == 0 &&
        sr_holder_provide(config, run, err) == 0)
        return 0;
    /* Slurm does not power down a node whose job is still completing. */
    sr_log(LOG_WARNING, "job %s: the epilog waits for home: %s", run->label, err->text);
    if (!sr_path_below(run->state_dir, SR_HELD_DIR) && set_aside(run, err) < 0)
        sr_log(LOG_ERR, "%s", err->text);
    SR_CLOSE int lock = await_lock(run->state_dir, LOCK_EX, err);
    if (access(run->state_dir, F_OK) < 0 && errno == ENOENT)
        return 0; /* the watcher has settled it */
    return lock < 0 ? -1 : try_until_settled(config, run, err);
}

static int await_boot(struct sr_error *err)
{
    SR_CLOSE int lock = await_lock(SR_HELD_DIR, LOCK_SH, err);
    return lock < 0 ? -1 : 0;
}

int sr_hold(const struct sr_call *call, struct sr_error *err)
{
    SR_RUN struct sr_run run = {0};
    const char *label = sr_argument(call, "run");
    SR_FREE char *state_dir = label ? sr_path_join(SR_HELD_DIR, label) : NULL;
    if (!state_dir)
        return sr_fail(err, "run=LABEL is missing");
    SR_CLOSE int lock = await_lock(state_dir, LOCK_EX, err);
    if (lock < 0 || await_boot(err) < 0 || sr_run_load(state_dir, &run, err) < 0)
        return -1;
    start_clock(call->config, &run, SR_REBOOTED);
    return try_until_settled(call->config, &run, err);
}

bool sr_has_held_runs(void)
{
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_HELD_DIR, &paths);
    return paths.count > 0;
}

bool sr_has_runs(void)
{
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_RUNS_DIR, &paths);
    return paths.count > 0 || sr_has_held_runs();
}

/* -1 if a holder or an epilog has the run. The lock is shared, so that two who look do not take
 * each other for a holder. */
static int lock_if_unattended(const char *state_dir)
{
    SR_CLOSE int lock = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(lock, LOCK_SH | LOCK_NB) == 0 ? fcntl(lock, F_DUPFD_CLOEXEC, 0) : -1;
}

bool sr_has_unattended_hold(void)
{
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_HELD_DIR, &paths);
    sr_strv_foreach (path, &paths) {
        SR_CLOSE int lock = lock_if_unattended(path);
        if (lock >= 0)
            return true;
    }
    return false;
}

typedef int run_work(const struct sr_config *config, struct sr_run *run, struct sr_error *err);

/* Each run has its clock running, and is locked against holders meanwhile. Logs failures. */
static void for_each_unattended(const char *directory, run_work *work,
                                const struct sr_config *config)
{
    SR_STRV struct sr_strv paths = {0};
    list_runs(directory, &paths);
    sr_strv_foreach (path, &paths) {
        struct sr_error err;
        SR_RUN struct sr_run run = {0};
        SR_CLOSE int lock = lock_if_unattended(path);
        if (lock < 0)
            continue;
        int result = sr_run_load(path, &run, &err);
        if (result == 0) {
            start_clock(config, &run, SR_REBOOTED);
            result = work(config, &run, &err);
        } else if (errno == ENOENT) {
            result = sr_run_remove(&run, &err); /* its making or its removal was cut short */
        }
        if (result < 0)
            sr_log(LOG_ERR, "cannot look after the output in \"%s\": %s", path, err.text);
    }
}

static int tend(const struct sr_config *config, struct sr_run *run, struct sr_error *err)
{
    /* A temporary disk may come back empty. */
    if (access(run->data_dir, F_OK) < 0 && errno == ENOENT)
        return discard(run, "it was lost with the scratch disk", err);
    return try_once(config, run, false, err);
}

void sr_watch_holds(const struct sr_config *config)
{
    for (struct sr_error err;;) {
        sr_sleep_ms(RETRY_SECONDS * 1000);
        for_each_unattended(SR_HELD_DIR, tend, config);
        if (!sr_has_held_runs())
            sr_end_needless_holders(config, &err);
    }
}

/* Once slurmd registers, Slurm may end the job and have the node down, with nothing to keep it. */
static int hold_interrupted(const struct sr_config *config, struct sr_run *run,
                            struct sr_error *err)
{
    return set_aside(run, err) < 0 ? -1 : sr_stand_in_provide_early(config, run, err);
}

void sr_set_aside_interrupted_jobs(const struct sr_config *config)
{
    for_each_unattended(SR_RUNS_DIR, hold_interrupted, config);
}

/* The holder comes first, so that the node stays in service during a long copy. */
static int resume_hold(const struct sr_config *config, struct sr_run *run, struct sr_error *err)
{
    if (sr_holder_provide(config, run, err) < 0)
        sr_log(LOG_WARNING, "job %s: its output is held without a holder: %s", run->label,
               err->text);
    return tend(config, run, err);
}

/* Holders wait while this has SR_HELD_DIR locked. One that got in before has its run locked. */
void sr_resume_holds(const struct sr_config *config)
{
    struct sr_error err;
    SR_CLOSE int lock = await_lock(SR_HELD_DIR, LOCK_EX, &err);
    for_each_unattended(SR_HELD_DIR, resume_hold, config);
    if (sr_end_needless_holders(config, &err) < 0)
        sr_log(LOG_WARNING, "cannot end the jobs whose held output is settled: %s", err.text);
}
