/* Writes and reads the line in a job's Comment that says that --stage-out has matched nothing on
 * any node. */
#include "node/output/unmatched.h"

#include <string.h>
#include <strings.h>

#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "node/report/notices.h"

#define UNMATCHED "--stage-out matches no output on any node"

/* Returns -1 if slurmctld does not say. */
static int is_declared(const struct sr_run *run)
{
    struct sr_error ignored;
    SR_JOB_INFO struct sr_job job = {0};
    sr_slurm_start();
    if (sr_slurm_job_load(run->job_id, &job, &ignored) < 0)
        return -1;
    return strstr(job.comment, UNMATCHED) != NULL;
}

int sr_declare_unmatched(const struct sr_run *run, struct sr_error *err)
{
    sr_comment_on_job(run->job_id, UNMATCHED);
    if (is_declared(run) <= 0)
        return sr_fail(err, UNMATCHED ", and the job's Comment cannot tell the nodes so");
    return 0;
}

/* Without a script, or without an answer at the last, sending too much is the smaller harm. */
bool sr_may_match_elsewhere(const struct sr_run *run, enum sr_occasion occasion)
{
    if (!run->stage_out || strcasecmp(run->stage_out, "none") == 0 || run->node_count == 1 ||
        !run->is_batch)
        return false;
    if (occasion == SR_AFTER_JOB)
        return is_declared(run) == 0;
    return occasion != SR_AT_LAST_STEP || is_declared(run) <= 0;
}
