/* Asks slurmctld to fail a job, after checking that it still has this run of it. */
#include "node/report/fail_job.h"

#include "lib/slurm/job.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/report/node_name.h"
#include "node/report/notices.h"

#define FAILED_FLAG "failed"

/* A task that went by its array's memo has no count of restarts in its label, whatever it has had.
 */
static bool is_this_run(const struct sr_job *job, const struct sr_run *run)
{
    const char *restarts = strchr(run->label, '.');
    return !job->is_pending &&
           (restarts ? job->restart_count == strtoul(restarts + 1, NULL, 10)
                     : !job->restart_count || sr_equal(job->nodes, sr_node_name()));
}

/* While this node was cut off, Slurm may have requeued the job and started it elsewhere. */
static int fail_this_run(const struct sr_run *run, int status, const char *cause,
                         struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    if (sr_slurm_job_load(run->job_id, &job, err) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!is_this_run(&job, run)) {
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
