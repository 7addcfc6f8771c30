#include "lib/state/topic.h"

#include <sys/param.h>

#include "lib/state/event_json.h"
#include "lib/state/logbook.h"
#include "lib/util/hash.h"
#include "lib/util/text.h"

/* A flood of one kind pushes out no other. */
static const struct rack {
    const char *word; /* that its topics start with */
    unsigned logbooks;
} racks[] = {{"job", 256}, {"node", 64}, {"starts", 32}, {"pool", 4}};

static char *stem_of(const char *topic)
{
    const struct rack *rack = racks;
    while (rack < racks + SR_COUNT(racks) - 1 && !sr_after_prefix(topic, rack->word))
        rack++;
    return sr_format("%s-%02x", rack->word, (unsigned)(sr_hash(topic) % rack->logbooks));
}

struct shelf {
    char *directory;
    char *stem;
    char *prefix; /* of the topic's lines, so that no other needs parsing */
};

static void clear_shelf(struct shelf *shelf)
{
    free(shelf->directory);
    free(shelf->stem);
    free(shelf->prefix);
}

static bool find_shelf(const char *directory, const char *topic, struct shelf *shelf)
{
    if (!topic)
        return false;
    SR_JSON cJSON *json = cJSON_CreateString(topic);
    SR_FREE char *quoted = cJSON_PrintUnformatted(json);
    return quoted && (shelf->directory = sr_format("%s/topics", directory)) &&
           (shelf->stem = stem_of(topic)) && (shelf->prefix = sr_format("{\"topic\":%s,", quoted));
}

static int add(const char *directory, const char *topic, const struct sr_event *event,
               struct sr_error *err)
{
    SR_CLEANUP(clear_shelf) struct shelf shelf = {0};
    SR_FREE char *object = sr_event_to_line(event);
    SR_FREE char *line = object && find_shelf(directory, topic, &shelf)
                             ? sr_format("%s%s", shelf.prefix, object + strlen("{"))
                             : NULL;
    return line ? sr_logbook_add(shelf.directory, shelf.stem, SR_TOPIC_FILE_BYTES, line, err)
                : sr_fail_memory(err);
}

static int add_start(const char *directory, const struct sr_event *event, struct sr_error *err)
{
    const struct sr_event nameless = {.time = event->time,
                                      .kind = event->kind,
                                      .pool = event->pool,
                                      .region = event->region,
                                      .took_ms = event->took_ms};
    SR_FREE char *topic = sr_format(SR_TOPIC_STARTS, event->pool, event->region);
    return add(directory, topic, &nameless, err);
}

int sr_topics_add(const char *directory, const struct sr_event *event, struct sr_error *err)
{
    bool has_place = event->pool && event->region;
    if (!event->job && !event->node && !has_place)
        return 0;
    SR_FREE char *topic = event->job    ? sr_format(SR_TOPIC_JOB, event->job)
                          : event->node ? sr_format(SR_TOPIC_NODE, event->node)
                                        : sr_format(SR_TOPIC_PLACE, event->pool, event->region);
    if (add(directory, topic, event, err) < 0)
        return -1;
    return has_place && sr_equal(event->kind, SR_EVENT_NODES_UP) ? add_start(directory, event, err)
                                                                 : 0;
}

struct reading {
    const char *prefix;
    struct sr_reader reader;
    struct sr_strv all;
    struct sr_strv *lines;
};

static int add_if_visible(const struct sr_event *event, void *context, struct sr_error *err)
{
    const struct reading *reading = context;
    const struct sr_reader reader = reading->reader;
    if (!reader.is_admin && event->job && !(event->has_uid && event->uid == reader.uid))
        return 0;
    const char *end =
        event->text && !reader.is_admin ? strstr(event->text, SR_EVENT_ADMINS_PART) : NULL;
    SR_FREE char *text = end ? strndup(event->text, end - event->text) : NULL;
    struct sr_event shown = *event;
    if (end)
        shown.text = text;
    return sr_strv_take(reading->lines, sr_event_to_line(&shown)) < 0 ? sr_fail_memory(err) : 0;
}

static int add_if_on_topic(const char *line, void *context, struct sr_error *err)
{
    struct reading *reading = context;
    if (sr_after_prefix(line, reading->prefix) && sr_strv_add(&reading->all, line) < 0)
        return sr_fail_memory(err);
    return 0;
}

int sr_topic_read(const char *directory, const char *topic, struct sr_reader reader,
                  struct sr_strv *lines, struct sr_error *err)
{
    SR_CLEANUP(clear_shelf) struct shelf shelf = {0};
    if (!find_shelf(directory, topic, &shelf))
        return sr_fail_memory(err);
    struct reading reading = {.prefix = shelf.prefix, .reader = reader, .lines = lines};
    int result = sr_logbook_read(shelf.directory, shelf.stem, add_if_on_topic, &reading, err);
    SR_STRV struct sr_strv all = reading.all;
    size_t first = all.count - MIN(all.count, MIN(reader.latest, SR_TOPIC_EVENTS));
    for (size_t i = first; result >= 0 && i < all.count; i++)
        result = sr_event_visit_line(all.items[i], add_if_visible, &reading, err);
    return result < 0 ? -1 : 0;
}
