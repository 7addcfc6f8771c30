/* Asks slurmctld for recent events and parses its answer, since most users cannot read the state
 * directory. */
#include "cli/report/history.h"

#include "lib/slurm/event.h"
#include "lib/state/event_index.h"
#include "lib/util/text.h"

void sr_event_list_clear(struct sr_event_list *list)
{
    free(list->items);
    cJSON_Delete(list->store);
    *list = (struct sr_event_list){0};
}

int sr_event_list_parse(const struct sr_strv *lines, struct sr_event_list *list,
                        struct sr_error *err)
{
    list->store = cJSON_CreateArray();
    list->items = calloc(lines->count + 1, sizeof(*list->items));
    if (!list->store || !list->items)
        return sr_fail_memory(err);
    sr_strv_foreach (line, lines) {
        cJSON *json = cJSON_Parse(line);
        if (cJSON_AddItemToArray(list->store, json))
            list->count += sr_event_from_json(json, &list->items[list->count]);
    }
    return 0;
}

int sr_history_query(const struct sr_strv *keys, size_t latest, struct sr_event_list *list,
                     struct sr_error *err)
{
    SR_STRV struct sr_strv lines = {0};
    if (sr_events_query(keys, latest, &lines, err) < 0)
        return -1;
    return sr_event_list_parse(&lines, list, err);
}

bool sr_event_is_at(const struct sr_event *event, struct sr_pool_region where)
{
    return sr_equal(event->pool, where.pool->section.name) && sr_equal(event->region, where.region);
}

/* An event that could not be stored leaves an earlier closure's as the latest. A trial keeps a
 * pool closed past its time. */
static bool tells_of(const struct sr_event *event, const struct sr_closure *closure)
{
    time_t end = event->time + event->took_ms / 1000;
    return sr_event_is_at(event, closure->where) && sr_equal(event->kind, SR_EVENT_CLOSED) &&
           event->text && sr_cool_off_canary_end(&closure->config->cluster, end) >= closure->until;
}

int sr_history_query_causes(struct sr_closures *closures, struct sr_error *err)
{
    SR_STRV struct sr_strv keys = {0};
    SR_EVENT_LIST struct sr_event_list events = {0};
    const struct sr_closure *end = closures->items + closures->count;
    for (const struct sr_closure *closure = closures->items; closure < end; closure++)
        if (!*closure->cause &&
            sr_strv_take(&keys, sr_format(SR_INDEX_KEY_POOL, closure->where.pool->section.name,
                                          closure->where.region)) < 0)
            return sr_fail_memory(err);
    if (sr_history_query(&keys, 1, &events, err) < 0)
        return -1;
    for (struct sr_closure *closure = closures->items; closure < end; closure++)
        for (size_t i = 0; i < events.count; i++)
            if (tells_of(&events.items[i], closure))
                sr_closure_take_cause(closure, events.items[i].text);
    return 0;
}

cJSON *sr_closure_to_json(const struct sr_closure *closure)
{
    if (!closure)
        return cJSON_CreateNull();
    SR_JSON cJSON *json = cJSON_CreateObject();
    bool ends = closure->until < SR_UNTIL_REOPENED;
    if (sr_json_put_text(json, "class", sr_closure_class(closure)) &&
        sr_json_put_text(json, "cause", closure->cause) &&
        sr_json_put_number_if(json, "until", ends, (double)closure->until))
        return SR_TAKE(json);
    return NULL;
}
