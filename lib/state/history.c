#include "lib/state/history.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/state/lock.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define NEWER "events.jsonl"
#define OLDER "events.1.jsonl"

enum { FORMAT = 1 };

/* The length of the UTF-8 character here, or 0 if there is none. */
static size_t character_length(const unsigned char *at)
{
    if (*at < 0x80)
        return 1;
    size_t length = *at < 0xc2 || *at > 0xf4 ? 0 : 2 + (*at >= 0xe0) + (*at >= 0xf0);
    bool is_overlong = (*at == 0xe0 && at[1] < 0xa0) || (*at == 0xf0 && at[1] < 0x90);
    bool is_unassignable = (*at == 0xed && at[1] >= 0xa0) || (*at == 0xf4 && at[1] >= 0x90);
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return is_overlong || is_unassignable ? 0 : length;
}

/* JSON must be UTF-8, which neither a program's words nor a text that was cut need be. */
static bool put_text(cJSON *json, const char *name, const char *text)
{
    if (!text)
        return true;
    SR_FREE char *copy = strndup(text, SR_MAX_EVENT_TEXT);
    for (char *at = copy; at && *at;) {
        size_t length = character_length((unsigned char *)at);
        if (!length)
            *at = '?';
        at += length;
    }
    return sr_json_put_text(json, name, copy);
}

cJSON *sr_event_to_json(const struct sr_event *event)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (sr_json_put_integer(json, "time", event->time ?: time(NULL)) &&
        put_text(json, "kind", event->kind) &&
        (!event->job || sr_json_put_integer(json, "job", event->job)) &&
        (!event->has_uid || sr_json_put_integer(json, "uid", event->uid)) &&
        put_text(json, "node", event->node) && put_text(json, "pool", event->pool) &&
        put_text(json, "region", event->region) && put_text(json, "text", event->text))
        return SR_TAKE(json);
    return NULL;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Of the writers that find the file full, one moves it. What the others still add moves with it. */
static int retire_full_file(const char *directory, int fd, const struct stat *full,
                            struct sr_error *err)
{
    struct stat named;
    SR_FREE char *newer = sr_format("%s/" NEWER, directory);
    SR_FREE char *older = sr_format("%s/" OLDER, directory);
    if (!newer || !older)
        return sr_fail_memory(err);
    if (!sr_lock_try(fd, 0) || stat(newer, &named) < 0 || !is_same_file(&named, full))
        return 0;
    return rename(newer, older) < 0 ? sr_fail(err, "cannot rename \"%s\": %m", newer) : 0;
}

/* As a crash or a full disk may leave it. */
static bool ends_inside_line(int fd, off_t size)
{
    char last;
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

int sr_history_add(const char *directory, const struct sr_event *event, struct sr_error *err)
{
    struct stat status;
    SR_JSON cJSON *json = sr_event_to_json(event);
    SR_FREE char *record =
        json && sr_json_put_integer(json, "format", FORMAT) ? cJSON_PrintUnformatted(json) : NULL;
    if (!record)
        return sr_fail_memory(err);
    SR_CLOSE int fd = sr_state_open_file(directory, NEWER, err);
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_SETFL, O_APPEND) < 0 || fstat(fd, &status) < 0)
        return sr_fail(err, "cannot use \"%s/" NEWER "\": %m", directory);
    SR_FREE char *line =
        sr_format("%s%s\n", ends_inside_line(fd, status.st_size) ? "\n" : "", record);
    if (!line || sr_write_all(fd, line, strlen(line)) < 0)
        return sr_fail(err, "cannot write \"%s/" NEWER "\": %m", directory);
    return status.st_size < SR_HISTORY_FILE_BYTES ? 0
                                                  : retire_full_file(directory, fd, &status, err);
}

struct reading {
    uint32_t job;
    sr_event_visitor *visit;
    void *context;
    struct sr_error *err;
};

static int read_line(const struct reading *reading, const char *line)
{
    SR_JSON cJSON *json = cJSON_Parse(line);
    const struct sr_event event = {
        .time = sr_json_integer(json, "time"),
        .kind = sr_json_text(json, "kind"),
        .job = sr_json_integer(json, "job"),
        .has_uid = sr_json_at(json, "uid"),
        .uid = sr_json_integer(json, "uid"),
        .node = sr_json_text(json, "node"),
        .pool = sr_json_text(json, "pool"),
        .region = sr_json_text(json, "region"),
        .text = sr_json_text(json, "text"),
    };
    if (sr_json_integer(json, "format") != FORMAT || !event.kind ||
        (reading->job && event.job != reading->job))
        return 0;
    return reading->visit(&event, reading->context, reading->err);
}

static int read_file(const struct reading *reading, FILE *file)
{
    SR_FREE char *line = NULL;
    if (!file)
        return 0;
    for (size_t size = 0; getline(&line, &size, file) >= 0;)
        if (read_line(reading, line) < 0)
            return -1;
    return ferror(file) ? sr_fail(reading->err, "cannot read the event history: %m") : 0;
}

/* A missing file is an empty one. The directory is Slurm's user's, so root follows no link. */
static int open_file(const char *directory, const char *name, FILE **file, struct stat *status,
                     struct sr_error *err)
{
    SR_FREE char *path = sr_format("%s/%s", directory, name);
    SR_CLOSE int fd = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 || fstat(fd, status) < 0 || !(*file = fdopen(fd, "r")))
        return sr_fail(err, "cannot read \"%s/%s\": %m%s", directory, name,
                       errno == EACCES ? "; the history is for root and Slurm's user" : "");
    sr_take_fd(&fd);
    return 0;
}

int sr_history_read(const char *directory, uint32_t job, sr_event_visitor *visit, void *context,
                    struct sr_error *err)
{
    const struct reading reading = {job, visit, context, err};
    struct stat newer_status = {0}, older_status = {0};
    SR_FCLOSE FILE *newer = NULL;
    SR_FCLOSE FILE *older = NULL;
    /* In this order, a file that is retired in between is opened twice, and not missed. */
    if (open_file(directory, NEWER, &newer, &newer_status, err) < 0 ||
        open_file(directory, OLDER, &older, &older_status, err) < 0)
        return -1;
    if (!is_same_file(&newer_status, &older_status) && read_file(&reading, older) < 0)
        return -1;
    return read_file(&reading, newer);
}
