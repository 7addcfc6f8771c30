#include "plugin/node/job/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/job/step.h"
#include "lib/slurm/job.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/base/eviction_notice.h"
#include "plugin/node/job/append_watch.h"
#include "plugin/node/job/logs.h"
#include "plugin/node/job/notices.h"
#include "plugin/node/job/presence.h"
#include "plugin/node/job/scratch.h"
#include "plugin/node/job/send.h"
#include "plugin/node/job/uploads.h"
#include "plugin/node/job/workdir.h"
#include "plugin/node/stage/path.h"

#define FULL_FLAG "filled-disk"
#define FAILED_FLAG "failed"
#define ROUND_FLAG "round"
#define STEPS_FILE "steps.lock"

enum { GUARD_MS = 500, FOLLOW_MS = 1000, REFRESH_MS = 3000 };

void sr_fail_job_once(const struct sr_run *run, int status, const char *cause)
{
    struct sr_error err;
    if (sr_run_has_flag(run, FAILED_FLAG))
        return;
    if (cause)
        sr_comment_on_job(run->job_id, cause);
    if (sr_slurm_job_fail(run->job_id, status, &err) == 0)
        sr_run_raise_flag(run, FAILED_FLAG);
    else
        sr_log(LOG_ERR, "%s", err.text);
}

bool sr_guard_disk(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_error err;
    if (!sr_run_has_flag(run, FULL_FLAG)) {
        if (sr_scratch_check_room(config, run, &err) == 0)
            return false;
        if (sr_run_raise_flag(run, FULL_FLAG))
            sr_tell(run, "%s", err.text);
        sr_comment_on_job(run->job_id, err.text);
    }
    sr_fail_job_once(run, SR_EXIT_DISK_FULL, NULL);
    return true;
}

bool sr_has_running_step(const struct sr_run *run)
{
    return sr_presence_find(run->state_dir, STEPS_FILE) > 0;
}

/* Says a failure once, and again only after things have worked in between. */
static void log_change(const struct sr_run *run, int result, const struct sr_error *err,
                       bool *was_failing)
{
    if (result < 0 && !*was_failing)
        sr_log(LOG_WARNING, "job %s: %s", run->label, err->text);
    *was_failing = result < 0;
}

static _Noreturn void follow_logs(const struct sr_run *run)
{
    struct sr_error err;
    for (bool was_failing = false, has_sent;;) {
        sr_sleep_ms(FOLLOW_MS);
        log_change(run, sr_logs_send(run, false, &has_sent, &err), &err, &was_failing);
    }
}

/* The time is kept in a file, since on most nodes a keeper lasts only as long as one srun. */
static void wait_for_next_round(const struct sr_run *run)
{
    struct stat last;
    SR_FREE char *path = sr_path_join(run->state_dir, ROUND_FLAG);
    sr_run_raise_flag(run, ROUND_FLAG);
    int64_t passed = path && stat(path, &last) == 0 ? time(NULL) - last.st_mtime : 0;
    sr_sleep_ms(MAX(run->stage_out_interval - MAX(passed, 0), 0) * 1000);
}

static void end_round(const struct sr_run *run)
{
    SR_FREE char *path = sr_path_join(run->state_dir, ROUND_FLAG);
    if (path)
        unlink(path);
}

static _Noreturn void send_at_intervals(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_error err;
    struct sr_sending sending = {config, run, SR_AT_INTERVAL};
    for (bool was_failing = false;;) {
        wait_for_next_round(run);
        log_change(run, sr_send_home(&sending, &err), &err, &was_failing);
        end_round(run);
    }
}

/* After the notice there is no time to wait for the job's end: it may ignore SIGTERM. */
static _Noreturn void send_on_eviction(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_error err;
    struct sr_sending sending = {config, run, SR_AT_INTERVAL};
    for (bool was_failing = false;; sr_sleep_ms(FOLLOW_MS))
        if (sr_is_being_evicted())
            log_change(run, sr_send_home(&sending, &err), &err, &was_failing);
}

/* Or a file that is replaced at home would be stale to the job for good. */
static _Noreturn void refresh_overlay(const struct sr_run *run)
{
    for (;;) {
        sr_sleep_ms(REFRESH_MS);
        sr_workdir_refresh(run);
    }
}

/* Without the record, no file is merged, and both versions of it are kept. */
static _Noreturn void watch_appends(const struct sr_run *run, int watch)
{
    struct sr_error err;
    sr_append_watch_run(run, watch, &err);
    sr_log(LOG_ERR, "job %s: %s", run->label, err.text);
    _exit(EXIT_FAILURE);
}

static void start_workers(const struct sr_config *config, const struct sr_run *run)
{
    if (fork() == 0)
        follow_logs(run);
    if (run->mode == SR_WORKDIR_OVERLAY && fork() == 0)
        refresh_overlay(run);
    if (run->stage_out_interval && run->mode != SR_WORKDIR_SHARED && fork() == 0)
        send_at_intervals(config, run);
    if (config->pools->spot && run->mode != SR_WORKDIR_SHARED && fork() == 0)
        send_on_eviction(config, run);
}

/* Only the workers touch home, so that the disk is guarded even when home hangs. */
static _Noreturn void keep(const struct sr_config *config, const struct sr_run *run, pid_t stepd)
{
    struct sr_error ignored;
    sr_presence_announce(run->state_dir, STEPS_FILE, &ignored);
    SR_FREE char *lock_path = sr_path_join(run->state_dir, "keeper.lock");
    int lock = lock_path ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    for (bool is_working = false; kill(stepd, 0) == 0; sr_sleep_ms(GUARD_MS)) {
        if (!is_working && (is_working = flock(lock, LOCK_EX | LOCK_NB) == 0))
            start_workers(config, run);
        if (is_working && !sr_guard_disk(config, run))
            sr_guard_daemons(config, run);
    }
    kill(0, SIGKILL);
    _exit(EXIT_SUCCESS);
}

pid_t sr_keeper_start(const struct sr_config *config, const struct sr_run *run, pid_t stepd,
                      bool is_batch, struct sr_error *err)
{
    bool merges_appends = is_batch && run->is_array_task && run->mode != SR_WORKDIR_SHARED;
    SR_CLOSE int watch = merges_appends ? sr_append_watch_start(run, err) : -1;
    if (merges_appends && watch < 0)
        sr_log(LOG_WARNING, "job %s: appends will not be merged: %s", run->label, err->text);
    pid_t keeper = fork();
    if (keeper < 0)
        return sr_fail(err, "cannot start a process: %m");
    setpgid(keeper, keeper);
    if (keeper > 0)
        return keeper;
    if (watch >= 0 && fork() == 0)
        watch_appends(run, watch);
    sr_closep(&watch);
    keep(config, run, stepd);
}
