/* Asks the metadata service for Scheduled Events, and looks among them for this spot VM's
 * eviction. */
#include "lib/azure/events.h"

#include <strings.h>

#include "lib/util/json.h"
#include "lib/util/text.h"

enum { FIRST_ANSWER_SECONDS = 130 }; /* the first request starts the service, in up to 2 min */
enum { USUAL_NOTICE_SECONDS = 30 };

/* A VM also sees some of its neighbours' events. */
static bool is_about(const cJSON *event, const char *vm)
{
    const cJSON *resources = sr_json_at(event, "Resources");
    const cJSON *resource;
    cJSON_ArrayForEach (resource, resources)
        if (strcasecmp(cJSON_GetStringValue(resource) ?: "", vm) == 0)
            return true;
    return false;
}

static time_t due_time(const cJSON *event)
{
    struct tm date = {0};
    const char *text = cJSON_GetStringValue(sr_json_at(event, "NotBefore"));
    if (text && strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date))
        return timegm(&date);
    return time(NULL) + (sr_json_is(event, "EventStatus", "Started") ? 0 : USUAL_NOTICE_SECONDS);
}

/* The event is never approved, since that would only cut the notice short. */
int sr_eviction_is_announced(struct sr_http *http, const struct sr_config *config, time_t *due,
                             struct sr_error *err)
{
    SR_FREE char *url = sr_format("%s/metadata/scheduledevents?api-version=2020-07-01",
                                  config->azure.metadata_endpoint);
    const struct sr_http_request request = {.method = "GET",
                                            .url = url,
                                            .headers = {"Metadata: true"},
                                            .no_proxy = true,
                                            .stall_seconds = FIRST_ANSWER_SECONDS};
    SR_HTTP_REPLY struct sr_http_reply reply = {0};
    struct sr_outcome outcome = {0};
    if (!url)
        return sr_fail_memory(err);
    if (sr_http_send(http, &request, &reply, &outcome) < 0)
        return sr_fail(err, "cannot read Scheduled Events: %s", outcome.error.text);
    SR_JSON cJSON *json = cJSON_Parse(reply.body);
    const cJSON *events = sr_json_at(json, "Events");
    const cJSON *event;
    if (!cJSON_IsArray(events))
        return sr_fail(err, "cannot read Scheduled Events: HTTP status %ld, and no list of events",
                       reply.status);
    cJSON_ArrayForEach (event, events) {
        if (sr_json_is(event, "EventType", "Preempt") && is_about(event, config->self.name)) {
            *due = due_time(event);
            return 1;
        }
    }
    return 0;
}
