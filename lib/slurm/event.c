/* Packs an event or a query into a test submission, the request that `sbatch --test-only` makes,
 * and repeats it until the submit plugin has the result. */
#include "lib/slurm/event.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>

#include "lib/slurm/client.h"
#include "lib/slurm/version.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

enum { MAX_ANSWER_BYTES = 8 << 20, LONGEST_PAUSE_MS = 500, TIMEOUT_SECONDS = 10 };

/* libslurm exports this, and slurm.h says to use it, but does not declare it. */
void slurm_free_will_run_response_msg(will_run_response_msg_t *answer);

static int add_text(struct sr_strv *fields, const char *name, const char *text)
{
    if (!text)
        return 0;
    /* One byte over, so that the history sees where a character was cut. */
    return sr_strv_take(fields,
                        sr_format(SR_EVENT_PREFIX "%s=%.*s", name, SR_MAX_EVENT_TEXT + 1, text));
}

static int add_number(struct sr_strv *fields, const char *name, int64_t number)
{
    return sr_strv_take(fields, sr_format(SR_EVENT_PREFIX "%s=%" PRId64, name, number));
}

/* Returns 1 for "not yet". */
static int send_fields(const struct sr_strv *fields, struct sr_error *err)
{
    char host[HOST_NAME_MAX + 1] = "sregion";
    gethostname(host, sizeof(host) - 1);
    host[strcspn(host, ".")] = '\0';
    job_desc_msg_t request;
    slurm_init_job_desc_msg(&request);
    request.name = (char *)"sregion-event";
    request.alloc_node = host;
    request.user_id = getuid();
    request.group_id = getgid();
    request.time_limit = 1; /* for job_submit/require_timelimit, if that comes first */
    request.spank_job_env = fields->items;
    request.spank_job_env_size = fields->count;
    will_run_response_msg_t *answer = NULL;
    if (slurm_job_will_run2(&request, &answer) == SLURM_SUCCESS) {
        slurm_free_will_run_response_msg(answer);
        return sr_fail(err, "slurmctld does not run this release's job_submit/sregion");
    }
    if (errno == SR_EVENT_RECORDED || errno == SR_EVENT_NOT_YET)
        return errno == SR_EVENT_NOT_YET;
    return sr_fail(err, "%s", slurm_strerror(errno));
}

static int send_until_done(struct sr_strv *fields, struct sr_error *err)
{
    int64_t ticket;
    if (getrandom(&ticket, sizeof(ticket), 0) < 0 || add_number(fields, "ticket", ticket) < 0)
        return sr_fail(err, "cannot make a ticket: %m");
    int64_t deadline = sr_now_ms() + TIMEOUT_SECONDS * INT64_C(1000);
    for (int64_t pause = 2; sr_now_ms() < deadline; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
        int result = send_fields(fields, err);
        if (result <= 0)
            return result;
        sr_sleep_ms(pause);
    }
    return sr_fail(
        err,
        "no answer within %d s; the disk of state_dir is slow, or you have too many questions open",
        TIMEOUT_SECONDS);
}

static int add_event(struct sr_strv *fields, const struct sr_event *event)
{
    if (add_text(fields, "kind", event->kind) < 0 || add_number(fields, "job", event->job) < 0 ||
        (event->has_uid && add_number(fields, "uid", event->uid) < 0) ||
        add_text(fields, "node", event->node) < 0 || add_text(fields, "pool", event->pool) < 0 ||
        add_text(fields, "region", event->region) < 0 || add_text(fields, "text", event->text) < 0)
        return -1;
    return add_number(fields, "took_ms", event->took_ms);
}

int sr_event_send_and_wait(const struct sr_event *event, struct sr_error *err)
{
    SR_STRV struct sr_strv fields = {0};
    if (add_event(&fields, event) < 0)
        return sr_fail_memory(err);
    return send_until_done(&fields, err) < 0 ? sr_fail_within(err, "cannot record an event") : 0;
}

int sr_events_send(const struct sr_event *events, const int64_t *ages_ms, size_t count,
                   struct sr_error *err)
{
    SR_STRV struct sr_strv fields = {0};
    for (size_t i = 0; i < count; i++)
        if (add_event(&fields, &events[i]) < 0 || add_number(&fields, "age_ms", ages_ms[i]) < 0)
            return sr_fail_memory(err);
    return send_fields(&fields, err) < 0 ? sr_fail_within(err, "cannot record an event") : 0;
}

int sr_event_send(const struct sr_event *event, struct sr_error *err)
{
    return sr_events_send(event, &(int64_t){0}, 1, err);
}

/* libslurm prints the message of a rejected submission as it unpacks it, and then frees it. So
 * the only way to read an answer is to redirect the standard error for the call. */
static int ask_into(int fd, struct sr_strv *fields, struct sr_error *err)
{
    SR_CLOSE int usual = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (usual < 0 || dup2(fd, STDERR_FILENO) < 0)
        return sr_fail(err, "cannot redirect the standard error: %m");
    int result = send_until_done(fields, err);
    fflush(stderr);
    dup2(usual, STDERR_FILENO);
    return result;
}

static int read_answer(int fd, struct sr_strv *lines, struct sr_error *err)
{
    SR_FREE char *text = sr_file_read_back(fd, MAX_ANSWER_BYTES, NULL);
    if (!text)
        return sr_fail(err, "cannot read the answer: %m");
    for (char *rest = text; rest;) {
        const char *line = strstr(strsep(&rest, "\n"), SR_ANSWER_MARK);
        if (line && sr_strv_add(lines, line + strlen(SR_ANSWER_MARK)) < 0)
            return sr_fail_memory(err);
    }
    return 0;
}

static int ask(char *const *keys, size_t count, size_t latest, struct sr_strv *lines,
               struct sr_error *err)
{
    SR_STRV struct sr_strv fields = {0};
    SR_FREE char *list = NULL;
    for (size_t i = 0; i < count; i++)
        if (sr_append(&list, "%s%s", i ? "," : SR_EVENT_PREFIX "topics=", keys[i]) < 0)
            return sr_fail_memory(err);
    SR_CLOSE int fd = memfd_create("answer", MFD_CLOEXEC);
    if (fd < 0 || sr_strv_add(&fields, list) < 0 ||
        add_number(&fields, "latest", (int64_t)latest) < 0)
        return sr_fail(err, "cannot make room for the answer: %m");
    size_t known = lines->count;
    int result = ask_into(fd, &fields, err);
    if (read_answer(fd, lines, err) < 0)
        return -1;
    return result < 0 && lines->count > known ? sr_fail(err, "%s", lines->items[known]) : result;
}

int sr_events_query(const struct sr_strv *keys, size_t latest, struct sr_strv *lines,
                    struct sr_error *err)
{
    for (size_t i = 0; i < keys->count; i += SR_QUERY_MAX_KEYS)
        if (ask(keys->items + i, MIN(keys->count - i, SR_QUERY_MAX_KEYS), latest, lines, err) < 0)
            return sr_fail_within(err, "cannot get the event history from slurmctld");
    return 0;
}
