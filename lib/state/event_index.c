/* Stores a copy of each event in one of 356 small rotating logs, chosen by the hash of its index
 * key, and hides from a reader what that user may not see. On disk the directory is called
 * "topics", and each line's key is its "topic". */
#include "lib/state/event_index.h"

#include <sys/param.h>

#include "lib/state/event_json.h"
#include "lib/state/rotating_log.h"
#include "lib/util/hash.h"
#include "lib/util/text.h"

/* Each kind of key has its own files, so that a flood of one kind pushes out no other. */
static const struct key_kind {
    const char *prefix; /* that its keys start with */
    unsigned file_count;
} key_kinds[] = {{"job", 256}, {"node", 64}, {"starts", 32}, {"pool", 4}};

static char *stem_of(const char *key)
{
    const struct key_kind *kind = key_kinds;
    while (kind < key_kinds + SR_COUNT(key_kinds) - 1 && !sr_after_prefix(key, kind->prefix))
        kind++;
    return sr_format("%s-%02x", kind->prefix, (unsigned)(sr_hash(key) % kind->file_count));
}

struct index_file {
    char *directory;
    char *stem;
    char *prefix; /* of the key's lines, so that no other needs parsing */
};

static void clear_index_file(struct index_file *file)
{
    free(file->directory);
    free(file->stem);
    free(file->prefix);
}

static bool find_index_file(const char *directory, const char *key, struct index_file *file)
{
    if (!key)
        return false;
    SR_JSON cJSON *json = cJSON_CreateString(key);
    SR_FREE char *quoted = cJSON_PrintUnformatted(json);
    return quoted && (file->directory = sr_format("%s/topics", directory)) &&
           (file->stem = stem_of(key)) && (file->prefix = sr_format("{\"topic\":%s,", quoted));
}

static int add(const char *directory, const char *key, const struct sr_event *event,
               struct sr_error *err)
{
    SR_CLEANUP(clear_index_file) struct index_file file = {0};
    SR_FREE char *object = sr_event_to_line(event);
    SR_FREE char *line = object && find_index_file(directory, key, &file)
                             ? sr_format("%s%s", file.prefix, object + strlen("{"))
                             : NULL;
    return line ? sr_rotating_log_append(file.directory, file.stem, SR_INDEX_FILE_BYTES, line, err)
                : sr_fail_memory(err);
}

static int add_start(const char *directory, const struct sr_event *event, struct sr_error *err)
{
    const struct sr_event anonymous = {.time = event->time,
                                       .kind = event->kind,
                                       .pool = event->pool,
                                       .region = event->region,
                                       .took_ms = event->took_ms};
    SR_FREE char *key = sr_format(SR_INDEX_KEY_STARTS, event->pool, event->region);
    return add(directory, key, &anonymous, err);
}

int sr_event_index_add(const char *directory, const struct sr_event *event, struct sr_error *err)
{
    bool has_place = event->pool && event->region;
    if (!event->job && !event->node && !has_place)
        return 0;
    SR_FREE char *key = event->job    ? sr_format(SR_INDEX_KEY_JOB, event->job)
                        : event->node ? sr_format(SR_INDEX_KEY_NODE, event->node)
                                      : sr_format(SR_INDEX_KEY_POOL, event->pool, event->region);
    if (add(directory, key, event, err) < 0)
        return -1;
    return has_place && sr_equal(event->kind, SR_EVENT_NODES_UP) ? add_start(directory, event, err)
                                                                 : 0;
}

struct reading {
    const char *prefix;
    struct sr_index_reader reader;
    struct sr_strv all;
    struct sr_strv *lines;
};

static int add_if_visible(const struct sr_event *event, void *context, struct sr_error *err)
{
    const struct reading *reading = context;
    const struct sr_index_reader reader = reading->reader;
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

static int add_if_has_key(const char *line, void *context, struct sr_error *err)
{
    struct reading *reading = context;
    if (sr_after_prefix(line, reading->prefix) && sr_strv_add(&reading->all, line) < 0)
        return sr_fail_memory(err);
    return 0;
}

int sr_event_index_read(const char *directory, const char *key, struct sr_index_reader reader,
                        struct sr_strv *lines, struct sr_error *err)
{
    SR_CLEANUP(clear_index_file) struct index_file file = {0};
    if (!find_index_file(directory, key, &file))
        return sr_fail_memory(err);
    struct reading reading = {.prefix = file.prefix, .reader = reader, .lines = lines};
    int result = sr_rotating_log_read(file.directory, file.stem, add_if_has_key, &reading, err);
    SR_STRV struct sr_strv all = reading.all;
    size_t first = all.count - MIN(all.count, MIN(reader.latest, SR_INDEX_MAX_EVENTS));
    for (size_t i = first; result >= 0 && i < all.count; i++)
        result = sr_event_visit_line(all.items[i], add_if_visible, &reading, err);
    return result < 0 ? -1 : 0;
}
