/* Appends each event to the rotating log events.jsonl in the state directory and to the index
 * (event_index.h), and reads the log back. */
#include "lib/state/history.h"

#include "lib/state/event_index.h"
#include "lib/state/rotating_log.h"
#include "lib/util/log.h"

#define STEM "events"

int sr_history_add(const char *directory, const struct sr_event *event, struct sr_error *err)
{
    SR_FREE char *line = sr_event_to_line(event);
    if (!line)
        return sr_fail_memory(err);
    if (sr_rotating_log_append(directory, STEM, SR_HISTORY_FILE_BYTES, line, err) < 0)
        return -1;
    return sr_event_index_add(directory, event, err);
}

void sr_history_note(const char *directory, const struct sr_event *event)
{
    struct sr_error err;
    if (sr_history_add(directory, event, &err) == 0)
        return;
    SR_FREE char *line = sr_event_to_line(event);
    sr_log(LOG_WARNING, "cannot record an event: %s; it was %s", err.text, line ?: event->kind);
}

struct reading {
    uint32_t job;
    sr_event_visitor *visit;
    void *context;
    int unread;
};

static int visit_if_wanted(const struct sr_event *event, void *context, struct sr_error *err)
{
    const struct reading *reading = context;
    if (reading->job && event->job != reading->job)
        return 0;
    return reading->visit(event, reading->context, err);
}

static int read_line(const char *line, void *context, struct sr_error *err)
{
    struct reading *reading = context;
    int result = sr_event_visit_line(line, visit_if_wanted, reading, err);
    reading->unread += result > 0;
    return result;
}

int sr_history_read(const char *directory, uint32_t job, sr_event_visitor *visit, void *context,
                    struct sr_error *err)
{
    struct reading reading = {job, visit, context, 0};
    return sr_rotating_log_read(directory, STEM, read_line, &reading, err) < 0 ? -1
                                                                               : reading.unread;
}
