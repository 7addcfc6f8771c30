/* Passes events as datagrams to a sender, which sends them on in batches. */
#include "node/report/outbox.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/slurm/event.h"
#include "lib/state/event_json.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/process/program.h"
#include "node/process/title.h"

/* A request is allowed every GAP_MS, and up to BURST of them can be saved up. */
enum { GAP_MS = 2000, BURST = 6, TIMEOUT_SECONDS = 60, MESSAGE_BYTES = 64 << 10 };

struct message {
    int64_t came_ms; /* it may wait on the socket while slurmctld is slow */
    bool is_urgent;
    char line[MESSAGE_BYTES];
};

static struct {
    int in;
    ino_t in_inode; /* a child may have closed the descriptor, and opened another */
    cJSON *events[SR_MAX_EVENT_BATCH];
    int64_t came_ms[SR_MAX_EVENT_BATCH];
    size_t count;
    int64_t allowed_ms; /* when the next request is */
} box = {.in = -1, .allowed_ms = INT64_MIN};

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
    static struct message message;
    message.came_ms = sr_now_ms();
    message.is_urgent = is_urgent;
    int length = line ? snprintf(message.line, sizeof(message.line), "%s", line) : MESSAGE_BYTES;
    return length < MESSAGE_BYTES && send(box.in, &message, offsetof(struct message, line) + length,
                                          MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void send_all(void)
{
    struct sr_error err;
    struct sr_event events[SR_MAX_EVENT_BATCH];
    int64_t ages_ms[SR_MAX_EVENT_BATCH], now = sr_now_ms();
    size_t count = 0;
    if (box.count == 0)
        return;
    for (size_t i = 0; i < box.count; i++)
        if (sr_event_from_json(box.events[i], &events[count]))
            ages_ms[count++] = now - box.came_ms[i];
    alarm(TIMEOUT_SECONDS);
    if (count && sr_events_send(events, ages_ms, count, &err) < 0) {
        sr_log_to_file(SR_NODE_LOG, &(struct sr_error){0}); /* it may have been rotated */
        for (size_t i = 0; i < count; i++)
            sr_log(LOG_WARNING, "job %u: %s; it was \"%s\"", events[i].job, err.text,
                   events[i].kind);
    }
    alarm(0);
    while (box.count > 0)
        cJSON_Delete(box.events[--box.count]);
    box.allowed_ms = MIN(MAX(box.allowed_ms, now - (int64_t)(BURST - 1) * GAP_MS), now) + GAP_MS;
}

static _Noreturn void be_sender(int socket)
{
    static struct message message;
    sigset_t timeout;
    sigemptyset(&timeout);
    sigaddset(&timeout, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &timeout, NULL);
    sr_title_set("sregion-events", &(struct sr_strv){0});
    for (ssize_t length = -1; length != 0;) {
        bool is_urgent = false;
        poll(&(struct pollfd){socket, POLLIN, 0}, 1,
             box.count ? (int)MAX(box.allowed_ms - sr_now_ms(), 0) : -1);
        while ((length = recv(socket, &message, sizeof(message), MSG_DONTWAIT)) > 0) {
            is_urgent |= message.is_urgent;
            box.came_ms[box.count] = message.came_ms;
            box.events[box.count++] =
                cJSON_ParseWithLength(message.line, length - offsetof(struct message, line));
            if (box.count == SR_MAX_EVENT_BATCH)
                send_all();
        }
        if (is_urgent || length == 0 || sr_now_ms() >= box.allowed_ms)
            send_all();
    }
    _exit(EXIT_SUCCESS);
}

pid_t sr_outbox_open(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    SR_CLOSE int out = ends[1];
    box.in = ends[0];
    box.in_inode = inode_of(box.in);
    pid_t sender = fork();
    if (sender != 0)
        return sender;
    sr_log_close();
    dup2(out, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    be_sender(STDIN_FILENO);
}
