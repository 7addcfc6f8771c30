/* `sregion-step step-finish`, which waits for uploads and sends the output home when a step's
 * tasks have ended. It is the last moment at which the job can still be failed. */
#include "lib/job/step.h"
#include "lib/slurm/client.h"
#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "node/mounts/uploads.h"
#include "node/output/collect.h"
#include "node/output/send.h"
#include "node/process/supervise.h"
#include "node/report/notices.h"
#include "node/report/reply.h"
#include "node/step/commands.h"
#include "node/step/monitor.h"
#include "node/step/time_limit.h"
#include "node/workdir/mode.h"

static int fail_job(const struct sr_call *call, const struct sr_run *run, bool is_batch_step,
                    struct sr_error *err)
{
    sr_error_prefix(err, SR_UNDELIVERED_PREFIX "%s", call->config->self.name);
    sr_run_raise_flag(run, SR_GAVE_UP_FLAG);
    sr_comment_on_job(call->job_id, err->text);
    if (is_batch_step)
        sr_tell(run, "%s", err->text);
    else
        sr_reply(SR_REPLY_SAY, "%s", err->text);
    sr_reply(SR_REPLY_EXIT, "%d", SR_EXIT_UNDELIVERED);
    return 0;
}

/* Returns false if the job has ended meanwhile, which leaves the rest to the epilog. */
static bool finish_mounts(const struct sr_call *call, const struct sr_run *run, bool is_last,
                          struct sr_error *err)
{
    if (sr_guard_daemons(call->config, run)) {
        sr_reply(SR_REPLY_EXIT, "%d", SR_EXIT_MOUNT_FAILED);
        return true;
    }
    int result = sr_uploads_finish(call->config, run, !is_last, call->job_id, err);
    if (result == -1) {
        sr_run_raise_flag(run, SR_UPLOADS_FAILED_FLAG);
        sr_comment_on_job(call->job_id, err->text);
        sr_tell(run, "%s", err->text);
        sr_reply(SR_REPLY_EXIT, "%d", SR_EXIT_UNDELIVERED);
    }
    return result != SR_JOB_HAS_ENDED;
}

/* The epilog sends the rest. It also leaves the cause at home, which an aborted srun may not show.
 */
static int fail_for_mode(const struct sr_run *run, const struct sr_error *cause)
{
    if (!run->is_batch)
        sr_reply(SR_REPLY_SAY, "%s", cause->text);
    sr_reply(SR_REPLY_EXIT, "%d", SR_EXIT_UNDELIVERED);
    return 0;
}

/* Of an srun on several nodes, one cannot tell whether the others' tasks have ended. */
static bool ends_jobs_work(const struct sr_run *run, const char *role)
{
    return sr_equal(role, SR_ROLE_BATCH) || (sr_equal(role, SR_ROLE_SOLE) && run->node_count == 1);
}

/* Any user can start a step that looks like ours, so none of this may end a mount. */
int sr_step_finish(const struct sr_call *call, struct sr_error *err)
{
    const char *role = sr_argument(call, "role");
    bool is_batch_step = sr_equal(role, SR_ROLE_BATCH);
    SR_RUN struct sr_run run = {0};
    if (sr_run_load_job(call->job_id, &run, err) < 0)
        return errno == ENOENT ? 0 : -1;
    /* The epilog has the run, and the job may be running again elsewhere. */
    if (sr_run_has_flag(&run, SR_ENDING_FLAG))
        return 0;
    /* A script's steps leave their files for its end, and only then do we collect. So on the
     * script's own node, or in a job without one, a step that claims to is the user's. */
    if (sr_equal(role, SR_ROLE_COLLECT) && (!run.is_batch || sr_run_has_flag(&run, SR_SCRIPT_FLAG)))
        return 0;
    if (run.is_batch && !is_batch_step && !sr_equal(role, SR_ROLE_COLLECT))
        return 0;
    sr_slurm_start();
    bool has_uploads = sr_uploads_matter(call->config, &run);
    bool has_output = sr_run_stages(&run) || has_uploads;
    SR_SUSPENDED_LIMIT struct sr_suspended_limit limit = {
        has_output && ends_jobs_work(&run, role) ? &run : NULL, .work_ended_ms = sr_now_ms()};
    /* A mode that sends while the job runs is mostly done at once. slurmctld looks at time limits
     * only every 30 s, so that is not worth a request. */
    if (sr_run_has_tree(&run) || has_uploads)
        sr_time_limit_suspend(&limit);
    if (!sr_number_argument(call, "opened_output"))
        sr_comment_on_job(call->job_id, "Slurm could not open the job's input or output file; "
                                        "check that its directory exists and is writable");
    if (sr_guard_disk(call->config, &run))
        sr_reply(SR_REPLY_EXIT, "%d", SR_EXIT_DISK_FULL);
    if (sr_mode_guard(call->config, &run, err) < 0)
        return fail_for_mode(&run, err);
    if (!finish_mounts(call, &run, !sr_equal(role, SR_ROLE_STEP), err))
        return 0;
    struct sr_sending sending = {call->config, &run, SR_AT_LAST_STEP};
    if (is_batch_step || sr_equal(role, SR_ROLE_STEP))
        sending.occasion = is_batch_step ? SR_AT_SCRIPT_END : SR_AT_STEP_END;
    struct sr_supervision supervision = sr_usual_supervision(call->config, call->job_id);
    supervision.when_slow = sr_time_limit_suspend;
    supervision.slow_context = &limit;
    int result = sr_send_supervised(&sending, supervision, call->config->node.deliver_retry, err);
    if (result == 0 && is_batch_step && sr_is_plain_run(&run))
        sr_run_raise_flag(&run, SR_FINISHED_FLAG);
    return result == 0 || result == SR_JOB_HAS_ENDED ? 0 : fail_job(call, &run, is_batch_step, err);
}
