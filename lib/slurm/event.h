/* Sends events from a node to the history on the controller, and lets any user on any host query
 * that history. Both go through slurmctld and our submit plugin, so the controller needs no
 * daemon of ours; docs/dev/design-decisions.md compares the other ways.
 *
 * Call sr_slurm_start() first. These functions wait for slurmctld as long as Slurm's own
 * commands do, so a caller with a deadline needs a child process. */
#pragma once

#include "lib/state/event.h"
#include "lib/util/error.h"
#include "lib/util/strv.h"

/* An event travels as a test submission, whose SPANK environment holds "PREFIXFIELD=VALUE". The
 * submit plugin takes it and turns it down with SR_EVENT_RECORDED. Unlike an update, that needs
 * no job and no write lock in slurmctld, and changes nothing if the plugin is missing. */
#define SR_EVENT_PREFIX "SREGION_EVENT_"
#define SR_EVENT_RECORDED ESLURM_ALREADY_DONE

/* The plugin never waits for the disk. A sender that wants the result adds the field "ticket",
 * and repeats the request for as long as it gets this. */
#define SR_EVENT_NOT_YET ESLURM_JOB_PENDING

/* A query has the fields "topics" (keys of lib/state/event_index.h) and "latest". The answer, or
 * the cause of SR_EVENT_UNANSWERED, is the plugin's message, with the mark before each line. */
#define SR_ANSWER_MARK "sregion-event: "
#define SR_EVENT_UNANSWERED ESLURM_NOT_SUPPORTED

enum { SR_QUERY_MAX_KEYS = 64, SR_MAX_EVENT_BATCH = 64 };

/* Returns once the event is stored. The controller sets the time. */
int sr_event_send_and_wait(const struct sr_event *event, struct sr_error *err);

/* The same in one request: if it cannot be stored, only slurmctld's log tells. */
int sr_event_send(const struct sr_event *event, struct sr_error *err);

/* The same for up to SR_MAX_EVENT_BATCH events, which happened so long ago. The fields of each
 * begin with its "kind". */
int sr_events_send(const struct sr_event *events, const int64_t *ages_ms, size_t count,
                   struct sr_error *err);

/* For each index key, adds the `latest` newest events that the caller may see, as stored lines. */
int sr_events_query(const struct sr_strv *keys, size_t latest, struct sr_strv *lines,
                    struct sr_error *err);
