/* The event history on the controller, which outlives the VMs and the jobs. Any number of
 * programs can add to it at once. */
#pragma once

#include "lib/state/event_json.h"

enum { SR_HISTORY_FILE_BYTES = 32 << 20 };

/* For any number of processes at once; it waits for none of them. A time of 0 means now. */
int sr_history_add(const char *directory, const struct sr_event *event, struct sr_error *err);

/* The same for work that must go on: an event that cannot be stored goes to the log. */
void sr_history_note(const char *directory, const struct sr_event *event);

/* Oldest first, of one job or with 0 of all. Returns the number of lines that it passed over, as
 * torn or of a later format, or -1. */
int sr_history_read(const char *directory, uint32_t job, sr_event_visitor *visit, void *context,
                    struct sr_error *err);
