/* Picks the conflicts out of a run's notices, and reports one summary of them to Slurm. */
#include "node/output/conflicts.h"

#include <inttypes.h>

#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "lib/util/hash.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/process/progress.h"
#include "node/report/notices.h"
#include "node/report/timeline.h"
#include "node/stage/deliver.h"

#define LINE_START "sregion: " SR_CONFLICT

enum { MAX_SHOWN_BYTES = 350, SLURMCTLD_TIMEOUT_MS = 120000 };

/* The first conflict, and how many more there are. NULL for none. */
static char *sum_up(const struct sr_run *run)
{
    SR_FREE char *notices = sr_notices_read(run);
    const char *first = NULL;
    size_t count = 0;
    for (char *rest = notices; rest;) {
        const char *conflict = sr_after_prefix(strsep(&rest, "\n"), LINE_START);
        first = first ?: conflict;
        count += conflict != NULL;
    }
    if (count <= 1)
        return first ? sr_format(SR_CONFLICT "%s", first) : NULL;
    return sr_format(SR_CONFLICT "%.*s; the job's output has %zu more", MAX_SHOWN_BYTES, first,
                     count - 1);
}

/* Once for all nodes and passes, so that the Comment has room for a failure. */
static int comment(const struct sr_run *run, const char *summary, struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    sr_slurm_start();
    if (sr_slurm_job_load(run->job_id, &job, err) < 0)
        return errno == ENOENT ? 0 : -1;
    if (strstr(job.comment, LINE_START) || !(job.is_running || job.is_pending))
        return 0;
    return sr_slurm_job_add_comment(&job, summary, err);
}

void sr_conflicts_report(const struct sr_run *run)
{
    struct sr_error err;
    SR_FREE char *summary = sum_up(run);
    SR_FREE char *flag = summary ? sr_format("conflicts-%" PRIx64, sr_hash(summary)) : NULL;
    if (!flag || sr_run_has_flag(run, flag))
        return;
    sr_progress_for(SLURMCTLD_TIMEOUT_MS);
    if (comment(run, summary, &err) < 0) {
        sr_log(LOG_WARNING, "job %s: %s; it has a %s", run->label, err.text, summary);
    } else {
        sr_timeline_trouble(run->job_id, run->user.uid, summary);
        sr_run_raise_flag(run, flag);
    }
    sr_progress_for(0);
}
