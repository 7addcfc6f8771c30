/* Maps an event's fields to JSON members. Unset fields are left out, and text is cut to its
 * limit and made valid UTF-8. */
#include "lib/state/event_json.h"

#include <string.h>
#include <time.h>

#include "lib/util/utf8.h"

enum { FORMAT = 1 };

static bool put_text(cJSON *json, const char *name, const char *text)
{
    SR_FREE char *copy = text ? strndup(text, SR_MAX_EVENT_TEXT) : NULL;
    return !text || sr_json_put_text(json, name, sr_utf8_fix(copy));
}

cJSON *sr_event_to_json(const struct sr_event *event)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (sr_json_put_integer(json, "time", event->time ?: time(NULL)) &&
        put_text(json, "kind", event->kind) &&
        (!event->job || sr_json_put_integer(json, "job", event->job)) &&
        (!event->has_uid || sr_json_put_integer(json, "uid", event->uid)) &&
        put_text(json, "node", event->node) && put_text(json, "pool", event->pool) &&
        put_text(json, "region", event->region) && put_text(json, "text", event->text) &&
        (!event->took_ms || sr_json_put_integer(json, "took_ms", event->took_ms)))
        return SR_TAKE(json);
    return NULL;
}

char *sr_event_to_line(const struct sr_event *event)
{
    SR_JSON cJSON *json = sr_event_to_json(event);
    return json && sr_json_put_integer(json, "format", FORMAT) ? cJSON_PrintUnformatted(json)
                                                               : NULL;
}

bool sr_event_from_json(const cJSON *json, struct sr_event *event)
{
    *event = (struct sr_event){
        .time = sr_json_integer(json, "time"),
        .kind = sr_json_text(json, "kind"),
        .job = sr_json_integer(json, "job"),
        .has_uid = sr_json_at(json, "uid"),
        .uid = sr_json_integer(json, "uid"),
        .node = sr_json_text(json, "node"),
        .pool = sr_json_text(json, "pool"),
        .region = sr_json_text(json, "region"),
        .text = sr_json_text(json, "text"),
        .took_ms = sr_json_integer(json, "took_ms"),
    };
    return sr_json_integer(json, "format") == FORMAT && event->kind;
}

int sr_event_visit_line(const char *line, sr_event_visitor *visit, void *context,
                        struct sr_error *err)
{
    struct sr_event event;
    SR_JSON cJSON *json = cJSON_Parse(line);
    if (!sr_event_from_json(json, &event))
        return 1;
    return visit(&event, context, err) < 0 ? -1 : 0;
}
