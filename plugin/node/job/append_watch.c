#include "plugin/node/job/append_watch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/fanotify.h>
#include <sys/syscall.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "plugin/node/job/destination.h"
#include "plugin/node/job/namespace.h"
#include "plugin/node/stage/deliver.h"
#include "plugin/node/stage/ledger.h"
#include "plugin/node/stage/path.h"

enum { BATCH = 64, SYSCALL_TEXT_LIMIT = 512, BLOCK_TRIES = 10000, UNKNOWN_FLAGS = -1 };

struct marking {
    const struct sr_run *run;
    int watch;
};

static int mark_view(void *context, struct sr_error *err)
{
    const struct marking *marking = context;
    SR_CLOSE int view = sr_open_view(marking->run, err);
    if (view < 0)
        return -1;
    if (fanotify_mark(marking->watch, FAN_MARK_ADD | FAN_MARK_MOUNT, FAN_OPEN_PERM, view, ".") < 0)
        return sr_fail(err, "cannot watch \"%s\": %m", marking->run->view);
    return 0;
}

int sr_append_watch_start(const struct sr_run *run, struct sr_error *err)
{
    SR_CLOSE int watch =
        fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_REPORT_TID | FAN_UNLIMITED_QUEUE,
                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (watch < 0)
        return sr_fail(err, "cannot use fanotify: %m");
    if (sr_namespace_visit(run->job_id, mark_view, &(struct marking){run, watch}, err) < 0)
        return -1;
    return sr_take_fd(&watch);
}

/* The text is the call's number and then its arguments. */
static long flags_in(char *text)
{
    unsigned long arguments[3];
    long number = strtol(text, &text, 10);
    for (size_t i = 0; i < SR_COUNT(arguments); i++)
        arguments[i] = strtoul(text, &text, 16);
#ifdef SYS_open
    if (number == SYS_open)
        return (int)arguments[1];
#endif
    if (number == SYS_execve || number == SYS_execveat)
        return O_RDONLY;
    return number == SYS_openat ? (int)arguments[2] : UNKNOWN_FLAGS;
}

/* The kernel shows the call only once the thread has gone to sleep in it. */
static long open_flags(pid_t thread)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format("/proc/%d/syscall", thread);
    for (int try = 0; path && try < BLOCK_TRIES; try++, sched_yield()) {
        SR_FREE char *text = sr_file_read(path, SYSCALL_TEXT_LIMIT, NULL, &ignored);
        if (!text || !sr_after_prefix(text, "running"))
            return text ? flags_in(text) : UNKNOWN_FLAGS;
    }
    return UNKNOWN_FLAGS;
}

/* Files that were written in any other way have a remark under "/PATH", and never count again. */
static int note_open(const struct sr_run *run, struct sr_ledger *ledger, int fd, long flags,
                     struct sr_error *err)
{
    struct stat status;
    SR_FREE char *absolute = sr_path_of(fd);
    const char *path = absolute ? sr_path_below(absolute, run->view) : NULL;
    SR_FREE char *remark = path ? sr_format("/%s", path) : NULL;
    if (!remark || sr_ledger_find(ledger, remark))
        return 0;
    if (flags == UNKNOWN_FLAGS || !(flags & O_APPEND) || (flags & O_TRUNC)) {
        if (sr_ledger_forget(ledger, path, err) < 0)
            return -1;
        return sr_ledger_save(ledger, &(struct sr_entry){remark, .kind = SR_ENTRY_REMARK}, err);
    }
    /* The chown changes nothing, but makes the overlay take its copy before we read the size. */
    if (sr_ledger_find(ledger, path) || fchown(fd, -1, -1) < 0 || fstat(fd, &status) < 0)
        return 0;
    return sr_ledger_save(
        ledger, &(struct sr_entry){path, .kind = SR_ENTRY_FILE, .offset = status.st_size}, err);
}

static int answer(const struct sr_run *run, struct sr_ledger *ledger, int watch,
                  const struct fanotify_event_metadata *event, struct sr_error *err)
{
    SR_CLOSE int fd = event->fd;
    long flags = open_flags(event->pid);
    bool writes = flags == UNKNOWN_FLAGS || (flags & O_ACCMODE) != O_RDONLY;
    int result = writes ? note_open(run, ledger, fd, flags, err) : 0;
    const struct fanotify_response allow = {fd, FAN_ALLOW};
    /* This fails only if the opener has been killed meanwhile. */
    sr_write_all(watch, &allow, sizeof(allow));
    return result;
}

int sr_append_watch_run(const struct sr_run *run, int watch, struct sr_error *err)
{
    struct fanotify_event_metadata events[BATCH];
    SR_LEDGER struct sr_ledger *ledger =
        sr_ledger_open(run->state_dir, SR_APPENDS_LEDGER, true, err);
    while (ledger) {
        /* An error here is about one file, whose open would have failed as well. */
        ssize_t length = read(watch, events, sizeof(events));
        if (length < 0 && (errno == EBADF || errno == EINVAL || errno == EMFILE))
            return sr_fail(err, "cannot read from fanotify: %m");
        for (const struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, length);
             event = FAN_EVENT_NEXT(event, length))
            if (event->fd >= 0 && answer(run, ledger, watch, event, err) < 0)
                return -1;
    }
    return -1;
}
