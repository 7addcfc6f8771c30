/* Polls the user's jobs for one of the same name that is completing on a pool's nodes, and
 * records the wait for `sregion why`. */
#include "resume/singleton.h"

#include <sys/param.h>

#include "lib/config/nodes.h"
#include "lib/job/options.h"
#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "lib/slurm/readiness.h"
#include "lib/state/history.h"
#include "lib/util/clock.h"
#include "lib/util/text.h"

enum { SHORTEST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 4000 };

struct search {
    const struct sr_config *config;
    const struct sr_job *job;
    uint32_t found;
};

static int find_predecessor(const struct sr_job *other, void *context, struct sr_error *err)
{
    struct search *search = context;
    SR_STRV struct sr_strv names = {0};
    struct sr_node node;
    if (!other->is_completing || other->id == search->job->id ||
        !sr_equal(other->name, search->job->name))
        return 0;
    if (sr_slurm_expand_hosts(other->nodes, &names, err) < 0)
        return -1;
    sr_strv_foreach (name, &names)
        if (sr_node_find(search->config, name, &node))
            search->found = other->id;
    return 0;
}

static void record_wait(const struct search *search)
{
    SR_FREE char *text = sr_format("%u", search->found);
    const struct sr_event event = {.kind = SR_EVENT_AWAITED,
                                   .job = search->job->id,
                                   .has_uid = true,
                                   .uid = search->job->uid,
                                   .text = text};
    sr_history_note(search->config->cluster.state_dir, &event);
}

/* Like the dependency itself, the wait has no limit. It also outlasts a slurmctld that is slow. */
int sr_await_singleton(const struct sr_config *config, uint32_t job_id, struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    if (!getenv(SR_SINGLETON_VARIABLE))
        return 0;
    sr_slurm_start();
    if (sr_slurm_job_load_with_retries(job_id, &job, err) < 0)
        return -1;
    uint32_t recorded = 0;
    for (int64_t pause = SHORTEST_PAUSE_MS;; pause = MIN(pause * 3 / 2, LONGEST_PAUSE_MS)) {
        struct search search = {config, &job, 0};
        int result = sr_slurm_jobs_of(job.uid, find_predecessor, &search, err);
        if ((result == 0 && !search.found) || sr_slurm_job_has_left(job_id))
            return 0;
        if (search.found && search.found != recorded)
            record_wait(&search);
        recorded = search.found ?: recorded;
        sr_sleep_ms(pause);
    }
}
