/* Writes a job's events to the history from a detached process, so that the job does not wait
 * for the disk. */
#include "resume/timeline.h"

#include "lib/config/nodes.h"
#include "lib/state/history.h"
#include "lib/util/detach.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

enum { TIMEOUT_SECONDS = 60 };

static void record(const struct sr_config *config, const struct sr_job *job, const char *node,
                   struct sr_event *events, size_t count)
{
    struct sr_error ignored;
    struct sr_node place;
    if (!job->id || sr_equal(job->partition, SR_HELD_PARTITION) ||
        !sr_node_find(config, node, &place))
        return;
    sr_log_to_file(config->cluster.log_file, &ignored);
    for (struct sr_event *event = events; event < events + count; event++) {
        event->job = job->id;
        event->has_uid = true;
        event->uid = job->uid;
        event->pool = place.pool->section.name;
        if (!sr_equal(event->kind, SR_EVENT_SUBMITTED))
            event->region = place.region->section.name;
        sr_history_note(config->cluster.state_dir, event);
    }
}

/* A requeue overwrites Slurm's submit time. */
void sr_timeline_write_allocated(const struct sr_config *config, const struct sr_job *job,
                                 const char *node)
{
    struct sr_event events[] = {
        {.kind = SR_EVENT_SUBMITTED, .time = job->submit_time},
        {.kind = SR_EVENT_ALLOCATED, .time = job->start_time, .text = job->nodes},
    };
    size_t first = job->restart_count > 0;
    record(config, job, node, events + first, SR_COUNT(events) - first);
}

void sr_timeline_add_allocated(const struct sr_config *config, const struct sr_job *job,
                               const char *node)
{
    if (!sr_detach(TIMEOUT_SECONDS))
        return;
    sr_timeline_write_allocated(config, job, node);
    _exit(EXIT_SUCCESS);
}

void sr_timeline_add_nodes_up(const struct sr_config *config, const struct sr_job *job,
                              const char *node, int64_t took_ms)
{
    if (!sr_detach(TIMEOUT_SECONDS))
        return;
    record(config, job, node, &(struct sr_event){.kind = SR_EVENT_NODES_UP, .took_ms = took_ms}, 1);
    _exit(EXIT_SUCCESS);
}
