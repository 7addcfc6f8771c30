/* `sregion-step job-end`, the epilog, which runs however the job ended and may take its time. It
 * ends the mounts, sends what is left, and removes the run or holds its output. */
#include "lib/slurm/client.h"
#include "lib/util/text.h"
#include "node/hold/abandoned.h"
#include "node/hold/hold.h"
#include "node/homefs/launch.h"
#include "node/mounts/mounts.h"
#include "node/mounts/uploads.h"
#include "node/output/logs.h"
#include "node/output/send.h"
#include "node/process/eviction_notice.h"
#include "node/process/supervise.h"
#include "node/report/notices.h"
#include "node/run/namespace.h"
#include "node/step/commands.h"
#include "node/step/workers.h"
#include "node/workdir/mode.h"

/* A job that was cancelled, or ran out of time, has had no step to wait for its uploads. */
static void end_mounts(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_error cause;
    if (sr_run_has_flag(run, SR_READY_FLAG) && !sr_run_has_flag(run, SR_UPLOADS_FAILED_FLAG) &&
        sr_uploads_finish(config, run, false, 0, &cause) < 0) {
        sr_tell(run, "%s", cause.text);
        sr_comment_on_job(run->job_id, cause.text);
    }
    sr_mounts_end(config, run);
}

/* The daemon has the job's files open, so it goes first. What it cannot send, its spool keeps. */
static void end_daemon(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_error ignored;
    struct sr_sending sending = {config, run, SR_AFTER_JOB};
    if (sr_homefs_is_running(run->state_dir) && sr_homefs_has_backlog(run->state_dir) &&
        !sr_run_has_flag(run, SR_GAVE_UP_FLAG))
        sr_supervise(sr_send_spool, &sending, sr_usual_supervision(config, 0), &ignored);
    sr_mode_stop(run);
    /* A first step that was killed may have started one that the record does not know of. */
    sr_homefs_kill(run->state_dir);
}

/* That holds for most jobs, and can be told without a round trip to home. */
static bool has_nothing_left(const struct sr_run *run)
{
    return sr_run_has_flag(run, SR_FINISHED_FLAG) && !sr_homefs_has_backlog(run->state_dir) &&
           sr_logs_are_at_home(run);
}

int sr_job_end(const struct sr_call *call, struct sr_error *err)
{
    const struct sr_config *config = call->config;
    struct sr_error cause;
    SR_RUN struct sr_run run = {0};
    SR_CLOSE int turn = sr_lock_for_epilog(call->job_id);
    if (turn == SR_RUN_HAS_GONE)
        return 0;
    SR_FREE char *lock = sr_format(SR_RUNS_DIR "/%u.lock", call->job_id);
    if (lock)
        unlink(lock);
    if (sr_run_load_job(call->job_id, &run, err) < 0) {
        bool is_missing = errno == ENOENT;
        sr_namespace_remove(call->job_id);
        return is_missing ? sr_run_remove(&run, err) : -1;
    }
    sr_slurm_start();
    sr_run_raise_flag(&run, SR_ENDING_FLAG);
    sr_workers_stop_all(&run);
    end_daemon(config, &run);
    sr_namespace_remove(call->job_id);
    end_mounts(config, &run);
    if (has_nothing_left(&run))
        return sr_run_remove(&run, err);
    struct sr_sending sending = {config, &run, SR_AFTER_JOB};
    /* Held output is tried again too, and gets a copy that outlasts a move to another host. */
    bool holds_at_once = sr_run_has_flag(&run, SR_GAVE_UP_FLAG) || sr_is_being_evicted();
    int64_t retry = holds_at_once ? 0 : config->node.deliver_retry;
    struct sr_supervision limits = sr_usual_supervision(config, 0);
    limits.lock = turn;
    if (sr_send_supervised(&sending, limits, retry, &cause) == 0)
        return sr_run_remove(&run, err);
    return sr_hold_output(config, &run, cause.text, err);
}
