/* Converts an event to and from JSON, which is how it is stored, sent in an answer and printed
 * by --json. */
#pragma once

#include "lib/state/event.h"
#include "lib/util/error.h"
#include "lib/util/json.h"

typedef int sr_event_visitor(const struct sr_event *event, void *context, struct sr_error *err);

/* The fields that the event has. A time of 0 means now. NULL without memory. */
cJSON *sr_event_to_json(const struct sr_event *event);

/* The same on one line, with its format. */
char *sr_event_to_line(const struct sr_event *event);

/* From a parsed line, which the event points into. False if it is torn or of a later format. */
bool sr_event_from_json(const cJSON *json, struct sr_event *event);

/* Returns 1, and visits nothing, for a line that is torn or of a later format. */
int sr_event_visit_line(const char *line, sr_event_visitor *visit, void *context,
                        struct sr_error *err);
