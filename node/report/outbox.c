/* Passes events to the server as datagrams, and sends them on in batches from a child. */
#include "node/report/outbox.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/slurm/event.h"
#include "lib/state/event_json.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/signals.h"
#include "lib/util/text.h"
#include "node/process/program.h"

/* A request is allowed every GAP_MS, and up to BURST of them can be saved up. */
enum { GAP_MS = 2000, BURST = 6, TIMEOUT_SECONDS = 60, MESSAGE_BYTES = 64 << 10 };
enum { URGENT = 'U', ROUTINE = 'R' };

static struct {
    int in, out;
    ino_t in_inode; /* a child may have closed the descriptor, and opened another */
    cJSON *events[SR_MAX_EVENT_BATCH];
    int64_t came_ms[SR_MAX_EVENT_BATCH];
    size_t count;
    int64_t allowed_ms; /* when the next request is */
} box = {.in = -1, .out = -1};

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool sr_outbox_put(const struct sr_event *event, bool is_urgent)
{
    if (box.in < 0 || inode_of(box.in) != box.in_inode)
        return false;
    SR_FREE char *line = sr_event_to_line(event);
    SR_FREE char *message = line ? sr_format("%c%s", is_urgent ? URGENT : ROUTINE, line) : NULL;
    return message && strlen(message) < MESSAGE_BYTES &&
           send(box.in, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

int sr_outbox_open(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    box.in = ends[0];
    box.in_inode = inode_of(box.in);
    box.allowed_ms = INT64_MIN;
    return box.out = ends[1];
}

void sr_outbox_leave_to_parent(void)
{
    sr_closep(&box.out);
}

static _Noreturn void be_sender(void)
{
    struct sr_error err;
    struct sr_event events[SR_MAX_EVENT_BATCH];
    int64_t ages_ms[SR_MAX_EVENT_BATCH];
    size_t count = 0;
    sr_log_close();
    closefrom(STDERR_FILENO + 1);
    sr_limit_lifetime(TIMEOUT_SECONDS);
    for (size_t i = 0; i < box.count; i++)
        if (sr_event_from_json(box.events[i], &events[count]))
            ages_ms[count++] = sr_now_ms() - box.came_ms[i];
    if (count == 0 || sr_events_send(events, ages_ms, count, &err) == 0)
        _exit(EXIT_SUCCESS);
    sr_log_to_file(SR_NODE_LOG, &(struct sr_error){0});
    for (size_t i = 0; i < count; i++)
        sr_log(LOG_WARNING, "job %u: %s; it was \"%s\"", events[i].job, err.text, events[i].kind);
    _exit(EXIT_FAILURE);
}

static void send_all(void)
{
    if (box.count == 0)
        return;
    pid_t child = fork();
    if (child == 0)
        be_sender();
    if (child < 0)
        sr_log(LOG_WARNING, "cannot start a process to record %zu events: %m", box.count);
    while (box.count > 0)
        cJSON_Delete(box.events[--box.count]);
    int64_t now = sr_now_ms();
    box.allowed_ms = MIN(MAX(box.allowed_ms, now - (int64_t)(BURST - 1) * GAP_MS), now) + GAP_MS;
}

int sr_outbox_tend(void)
{
    static char message[MESSAGE_BYTES];
    bool is_urgent = false;
    for (ssize_t length; (length = recv(box.out, message, sizeof(message), MSG_DONTWAIT)) > 0;) {
        is_urgent |= *message == URGENT;
        box.came_ms[box.count] = sr_now_ms();
        box.events[box.count++] = cJSON_ParseWithLength(message + 1, length - 1);
        if (box.count == SR_MAX_EVENT_BATCH)
            send_all();
    }
    int64_t now = sr_now_ms();
    if (is_urgent || now >= box.allowed_ms)
        send_all();
    return box.count ? (int)(box.allowed_ms - now) : -1;
}

/* From here on, children that still run send their events themselves. */
void sr_outbox_close(void)
{
    shutdown(box.out, SHUT_RD);
    sr_outbox_tend();
    send_all();
}
