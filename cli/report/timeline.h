/* A job's timeline, put together from its events and its nodes'. Pure. */
#pragma once

#include "cli/report/history.h"
#include "lib/slurm/job.h"

#define SR_EVENT_ENDED "ended" /* from Slurm, and never stored; the text is the job's state */

struct sr_timeline {
    struct sr_event *events; /* which point into what it was made from */
    size_t count;
};

void sr_timeline_clear(struct sr_timeline *timeline);
#define SR_TIMELINE SR_CLEANUP(sr_timeline_clear)

/* Adds the index keys of the nodes whose events belong in the timeline: a few of each allocation.
 */
int sr_timeline_node_keys(const struct sr_event_list *of_job, struct sr_strv *keys,
                          struct sr_error *err);

/* `job` is NULL if Slurm no longer has it. */
int sr_timeline_make(const struct sr_job *job, const struct sr_event_list *of_job,
                     const struct sr_event_list *of_nodes, struct sr_timeline *timeline,
                     struct sr_error *err);

/* The event in words. NULL without memory. */
char *sr_timeline_sentence(const struct sr_event *event);
