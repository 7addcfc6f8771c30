/* Asks slurmctld to fail a job, after checking that it still has this run of it. */
#include "node/report/fail_job.h"

#include "lib/slurm/job.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/report/notices.h"

#define FAILED_FLAG "failed"

/* While this node was cut off, Slurm may have requeued the job and started it elsewhere. */
static int fail_this_run(const struct sr_run *run, int status, const char *cause,
                         struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    const char *restarts = strchr(run->label, '.');
    if (sr_slurm_job_load(run->job_id, &job, err) < 0)
        return errno == ENOENT ? 0 : -1;
    if (job.is_pending || job.restart_count != (restarts ? strtoul(restarts + 1, NULL, 10) : 0)) {
        sr_log(LOG_WARNING, "job %s: not failing it, since Slurm has requeued it", run->label);
        return 0;
    }
    if (cause)
        sr_comment_on_job(run->job_id, cause);
    return sr_slurm_job_fail(run->job_id, status, err);
}

void sr_fail_job_once(const struct sr_run *run, int status, const char *cause)
{
    struct sr_error err;
    if (sr_run_has_flag(run, FAILED_FLAG))
        return;
    if (fail_this_run(run, status, cause, &err) == 0)
        sr_run_raise_flag(run, FAILED_FLAG);
    else
        sr_log(LOG_ERR, "%s", err.text);
}
