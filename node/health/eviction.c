/* Polls Azure's scheduled events for the eviction of this spot VM, and then drains the node and
 * requeues or fails its jobs. */
#include "node/health/eviction.h"

#include <sysexits.h>

#include "lib/azure/events.h"
#include "lib/config/nodes.h"
#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "lib/slurm/retire.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/process/eviction_notice.h"
#include "node/process/supervise.h"
#include "node/report/notices.h"

enum {
    POLL_MS = 1000, /* as Azure advises; the notice is 30 s */
    RETRY_SECONDS = 300,
};

static int await_notice(const struct sr_config *config, time_t *due, struct sr_error *err)
{
    SR_CLEANUP(sr_http_freep) struct sr_http *http = sr_http_new(config->azure.ca_file, NULL, err);
    if (!http)
        return -1;
    for (int last = 0, now; (now = sr_eviction_is_announced(http, config, due, err)) != 1;
         last = now) {
        if (now < 0 && last == 0)
            sr_log(LOG_WARNING, "%s; an eviction would come without notice", err->text);
        sr_sleep_ms(POLL_MS);
    }
    return 0;
}

struct clearing {
    const char *node;
    int result;
};

/* A job that cannot run again is failed now, while there is time to send its output home. */
static int end_job(uint32_t id, const char *node, struct sr_error *err)
{
    int is_final = sr_slurm_job_requeue(id, err);
    if (is_final < 0)
        return -1;
    const char *fate = is_final ? "it cannot be requeued, and so has failed" : "it is requeued";
    SR_FREE char *text = sr_format("the spot VM of %s was evicted; %s", node, fate);
    if (!text)
        return sr_fail_memory(err);
    sr_comment_on_job(id, text);
    return is_final ? sr_slurm_job_fail(id, EX_TEMPFAIL, err) : 0;
}

/* One job's trouble must not cost the others their notice. A keep-alive job keeps trying to the
 * last. */
static int visit_job(const struct sr_job *job, void *context, struct sr_error *err)
{
    struct clearing *clearing = context;
    SR_STRV struct sr_strv nodes = {0};
    if (!job->is_running || sr_equal(job->partition, SR_HELD_PARTITION))
        return 0;
    if (sr_slurm_expand_hosts(job->nodes, &nodes, err) < 0 ||
        (sr_strv_has(&nodes, clearing->node) && end_job(job->id, clearing->node, err) < 0))
        clearing->result = -1;
    return 0;
}

/* Never with force, which would delete the VM under the epilogs. */
static int clear_node(void *context, struct sr_error *err)
{
    struct clearing clearing = {.node = context};
    sr_slurm_start();
    int in_service = sr_slurm_node_is_in_service(clearing.node, err);
    if (in_service < 0 ||
        (in_service &&
         sr_slurm_node_retire(clearing.node, SR_DRAIN_AND_POWER_DOWN, "sregion: evicted", err) < 0))
        return -1;
    return sr_slurm_jobs_in(NULL, visit_job, &clearing, err) < 0 ? -1 : clearing.result;
}

int sr_watch_for_eviction(const struct sr_config *config, struct sr_error *err)
{
    time_t due = 0;
    if (await_notice(config, &due, err) < 0)
        return -1;
    sr_log(LOG_WARNING, "this spot VM is about to be evicted");
    if (sr_eviction_notice_post(sr_eviction_grace_ms((due - time(NULL)) * 1000), err) < 0)
        sr_log(LOG_ERR, "%s", err->text);
    return sr_supervise_with_retries(clear_node, config->self.name,
                                     (struct sr_supervision){.stall_ms = INT64_MAX}, RETRY_SECONDS,
                                     err);
}
