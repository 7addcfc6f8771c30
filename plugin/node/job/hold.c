#include "plugin/node/job/hold.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <time.h>

#include "lib/job/step.h"
#include "lib/slurm/client.h"
#include "lib/slurm/held.h"
#include "lib/slurm/job.h"
#include "lib/slurm/node.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/commands.h"
#include "plugin/node/job/send.h"
#include "plugin/node/stage/path.h"
#include "plugin/node/supervise.h"

/* Spares the boot of a node that never had a holder a listing of all jobs. */
#define HAS_HELD_FLAG SR_NODE_STATE "/has-held"

enum { RETRY_SECONDS = 5, LOCK_RETRY_MS = 100 };

static const struct sr_supervision unhurried = {.stall_ms = INT64_MAX};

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
static int set_aside(struct sr_run *run, const char *reason, struct sr_error *err)
{
    SR_FREE char *held = sr_path_join(SR_HELD_DIR, run->label);
    free(run->hold_reason);
    if (!held || !(run->hold_reason = strdup(reason)))
        return sr_fail_memory(err);
    if (rename(run->state_dir, held) < 0)
        return sr_fail(err, "cannot rename \"%s\": %m", run->state_dir);
    free(run->state_dir);
    run->state_dir = SR_TAKE(held);
    return 0;
}

/* A full OS disk must not cost the hold, so the record's failure is only logged. */
static void start_clock(const struct sr_config *config, struct sr_run *run)
{
    struct sr_error err;
    if (!run->hold_until)
        run->hold_until = time(NULL) + config->node.hold_time;
    if (sr_run_save(run, &err) < 0)
        sr_log(LOG_ERR, "%s", err.text);
}

/* Returns the job's id. */
static int64_t submit_holder(const struct sr_config *config, const struct sr_run *run,
                             bool never_starts, struct sr_error *err)
{
    SR_FREE char *script =
        sr_format("#!/bin/sh\nexec '" SR_NODE_PROGRAM "' hold job=%" PRId64 " run=%s\n",
                  run->job_id, run->label);
    if (!script)
        return sr_fail_memory(err);
    struct sr_held held = {
        .job_id = run->job_id,
        .run = run->label,
        .uid = run->user.uid,
        .node = config->self.name,
        .directory = run->home ? run->home : run->work_dir,
        .reason = run->hold_reason ? run->hold_reason : "the node rebooted",
        .until = run->hold_until,
    };
    SR_CLOSE int flag = open(HAS_HELD_FLAG, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (sr_slurm_held_submit(&held, script, never_starts, err) < 0)
        return -1;
    return held.holder_id;
}

/* Returns the holder's id. */
static int64_t hand_over(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *err)
{
    struct sr_slurm_node node;
    if (sr_slurm_node_load(config->self.name, &node, err) < 0)
        return -1;
    if (node.is_draining)
        return sr_fail(err, "the node is drained, and would start no job");
    return submit_holder(config, run, false, err);
}

static bool is_cancelled(int64_t stand_in)
{
    struct sr_error ignored;
    SR_JOB_INFO struct sr_job job = {0};
    return stand_in > 0 && sr_slurm_job_load(stand_in, &job, &ignored) == 0 && !job.is_pending &&
           !job.is_running;
}

static int discard(const struct sr_run *run, const char *why, struct sr_error *err)
{
    sr_log(LOG_ERR, "job %s: its held output is discarded, because %s", run->label, why);
    return sr_run_remove(run, err);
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

/* SIGTERM may mean a reboot, after which the hold goes on, so it discards nothing. Call with
 * the run locked. */
static int try_until_settled(const struct sr_config *config, const struct sr_run *run,
                             int64_t stand_in, struct sr_error *err)
{
    struct sr_sending sending = {config, run, SR_AFTER_JOB};
    for (int signal_number = 0; signal_number != SIGTERM; signal_number = pause_for_signal()) {
        if (sr_supervise(sr_send_home, &sending, sr_usual_supervision(config, 0), err) == 0) {
            sr_log(LOG_INFO, "job %s: its held output is at home", run->label);
            return sr_run_remove(run, err);
        }
        if (signal_number == SR_RELEASE_SIGNAL || is_cancelled(stand_in))
            return discard(run, "an admin released it", err);
        if (time(NULL) >= run->hold_until)
            return discard(run, "hold_time is up", err);
    }
    return 0;
}

int sr_hold_output(const struct sr_config *config, struct sr_run *run, const char *reason,
                   struct sr_error *err)
{
    sr_log(LOG_ERR, "job %s: its output is held in %s: %s", run->label, run->data_dir, reason);
    if (set_aside(run, reason, err) < 0)
        sr_log(LOG_ERR, "%s", err->text);
    start_clock(config, run);
    if (sr_path_below(run->state_dir, SR_HELD_DIR) && hand_over(config, run, err) >= 0)
        return 0;
    /* Slurm does not power down a node whose job is still completing. */
    sr_log(LOG_WARNING, "job %s: the epilog waits for home: %s", run->label, err->text);
    struct sr_error ignored;
    int64_t stand_in = submit_holder(config, run, true, &ignored);
    SR_CLOSE int lock = await_lock(run->state_dir, LOCK_EX, err);
    int result = lock < 0 ? -1 : try_until_settled(config, run, stand_in, err);
    if (stand_in > 0)
        sr_slurm_job_cancel(stand_in, &ignored);
    return result;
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
    start_clock(call->config, &run);
    return try_until_settled(call->config, &run, 0, err);
}

void sr_discard_expired_holds(void)
{
    struct sr_error err;
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_HELD_DIR, &paths);
    sr_strv_foreach (path, &paths) {
        SR_RUN struct sr_run run = {0};
        SR_CLOSE int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 && sr_run_load(path, &run, &err) == 0 &&
            run.hold_until && time(NULL) > run.hold_until + SR_HOLD_GRACE_SECONDS &&
            discard(&run, "hold_time is up", &err) < 0)
            sr_log(LOG_ERR, "%s", err.text);
    }
}

bool sr_has_runs(void)
{
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_RUNS_DIR, &paths);
    list_runs(SR_HELD_DIR, &paths);
    return paths.count > 0;
}

/* The lock is shared, so that two who look do not take each other for a holder. */
static bool is_unattended(const char *state_dir)
{
    SR_CLOSE int lock = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(lock, LOCK_SH | LOCK_NB) == 0;
}

bool sr_has_unattended_hold(void)
{
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_HELD_DIR, &paths);
    sr_strv_foreach (path, &paths)
        if (is_unattended(path))
            return true;
    return false;
}

void sr_set_aside_interrupted_jobs(void)
{
    struct sr_error err;
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_RUNS_DIR, &paths);
    sr_strv_foreach (path, &paths) {
        SR_RUN struct sr_run run = {0};
        if (sr_run_load(path, &run, &err) < 0 || set_aside(&run, "the node rebooted", &err) < 0)
            sr_log(LOG_ERR, "%s", err.text);
    }
}

struct resumption {
    const struct sr_config *config;
    const struct sr_run *run;
    int64_t successor;
};

static int cancel_if_replaced(const struct sr_held *held, void *context, struct sr_error *err)
{
    const struct resumption *resumption = context;
    const struct sr_run *run = resumption->run;
    bool is_for_run = held->run ? sr_equal(held->run, run->label) : held->job_id == run->job_id;
    if (!is_for_run || !sr_equal(held->node, resumption->config->self.name) ||
        held->holder_id == resumption->successor)
        return 0;
    return sr_slurm_job_cancel(held->holder_id, err);
}

/* After a quick reboot Slurm believes that the old holder still runs. It goes second, so that the
 * output is never without one. */
static int replace_holder(void *context, struct sr_error *err)
{
    struct resumption resumption = *(const struct resumption *)context;
    sr_slurm_start();
    resumption.successor = hand_over(resumption.config, resumption.run, err);
    if (resumption.successor < 0)
        return -1;
    return sr_slurm_held_list(cancel_if_replaced, &resumption, err);
}

/* The holder comes first, or the VM could idle out during a long copy. */
static int resume_hold(const struct sr_config *config, const char *state_dir, struct sr_error *err)
{
    SR_RUN struct sr_run run = {0};
    if (sr_run_load(state_dir, &run, err) < 0)
        return -1;
    /* A temporary disk may come back empty. */
    if (access(run.data_dir, F_OK) < 0)
        return discard(&run, "it was lost with the scratch disk", err);
    start_clock(config, &run);
    struct resumption resumption = {config, &run, 0};
    struct sr_sending sending = {config, &run, SR_AFTER_JOB};
    bool has_holder = sr_supervise(replace_holder, &resumption, unhurried, err) == 0;
    for (time_t end = time(NULL) + config->node.deliver_retry;; sr_sleep_ms(RETRY_SECONDS * 1000)) {
        if (sr_supervise(sr_send_home, &sending, sr_usual_supervision(config, 0), err) == 0)
            return sr_run_remove(&run, err);
        if (has_holder || sr_supervise(replace_holder, &resumption, unhurried, err) == 0)
            return 0;
        if (time(NULL) >= end)
            return -1;
    }
}

static bool is_gone(const char *state_dir)
{
    struct sr_error ignored;
    SR_RUN struct sr_run run = {0};
    return state_dir && sr_run_load(state_dir, &run, &ignored) < 0 && errno == ENOENT;
}

/* Output that could not be set aside has only a stand-in, which never runs. */
static bool holds_nothing(const struct sr_held *held)
{
    if (!held->run)
        return !sr_has_runs();
    SR_FREE char *in_place = sr_format(SR_RUNS_DIR "/%u", held->job_id);
    SR_FREE char *aside = sr_path_join(SR_HELD_DIR, held->run);
    return (held->is_holder_running || is_gone(in_place)) && is_gone(aside);
}

static int cancel_if_needless(const struct sr_held *held, void *node, struct sr_error *err)
{
    if (!sr_equal(held->node, node) || !holds_nothing(held))
        return 0;
    return sr_slurm_job_cancel(held->holder_id, err);
}

static int cancel_needless_holders(void *node, struct sr_error *err)
{
    sr_slurm_start();
    return sr_slurm_held_list(cancel_if_needless, node, err);
}

/* Holders wait while this has SR_HELD_DIR locked. One that got in before has its run locked. */
static void resume_each(const struct sr_config *config, const struct sr_strv *paths)
{
    struct sr_error err;
    SR_CLOSE int lock = await_lock(SR_HELD_DIR, LOCK_EX, &err);
    sr_strv_foreach (path, paths)
        if (is_unattended(path) && resume_hold(config, path, &err) < 0)
            sr_log(LOG_ERR, "cannot resume the hold in \"%s\": %s", path, err.text);
}

void sr_resume_holds(const struct sr_config *config)
{
    struct sr_error err;
    SR_STRV struct sr_strv paths = {0};
    list_runs(SR_HELD_DIR, &paths);
    if (paths.count == 0 && access(HAS_HELD_FLAG, F_OK) < 0)
        return;
    resume_each(config, &paths);
    if (sr_supervise_with_retries(cancel_needless_holders, config->self.name, unhurried,
                                  config->node.deliver_retry, &err) < 0)
        sr_log(LOG_ERR, "cannot end the jobs whose held output is settled: %s", err.text);
}
