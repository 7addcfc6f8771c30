/* The part of the event history that any user can read, on any host of the cluster. */
#pragma once

#include "lib/failover/closure.h"
#include "lib/state/event_json.h"

struct sr_event_list {
    struct sr_event *items;
    size_t count;
    cJSON *store; /* which they point into */
};

void sr_event_list_clear(struct sr_event_list *list);
#define SR_EVENT_LIST SR_CLEANUP(sr_event_list_clear)

/* From stored lines, into an empty list. Those of a later format are passed over. */
int sr_event_list_parse(const struct sr_strv *lines, struct sr_event_list *list,
                        struct sr_error *err);

/* So many latest events for each index key (lib/state/event_index.h). */
int sr_history_query(const struct sr_strv *keys, size_t latest, struct sr_event_list *list,
                     struct sr_error *err);

bool sr_event_is_at(const struct sr_event *event, struct sr_pool_region where);

/* Finds the causes that the caller could not read from the closures' own files. */
int sr_history_query_causes(struct sr_closures *closures, struct sr_error *err);

/* Its class, cause and end. NULL without memory; JSON's null for NULL. */
cJSON *sr_closure_to_json(const struct sr_closure *closure);
