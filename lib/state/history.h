/* The event history on the controller, which outlives the VMs: a line of JSON for each event, in
 * events.jsonl in the state directory. A full file takes the place of events.1.jsonl. */
#pragma once

#include "lib/state/event.h"
#include "lib/util/error.h"
#include "lib/util/json.h"

enum { SR_HISTORY_FILE_BYTES = 32 << 20 };

/* For any number of processes at once; it waits for none of them. A time of 0 means now. */
int sr_history_add(const char *directory, const struct sr_event *event, struct sr_error *err);

typedef int sr_event_visitor(const struct sr_event *event, void *context, struct sr_error *err);

/* Oldest first, of one job or with 0 of all. Passes over lines that are torn or of a later format.
 */
int sr_history_read(const char *directory, uint32_t job, sr_event_visitor *visit, void *context,
                    struct sr_error *err);

/* The fields that the event has. NULL without memory. */
cJSON *sr_event_to_json(const struct sr_event *event);
