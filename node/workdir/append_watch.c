/* Answers fanotify's permission events for a job's tree. It reads the flags of each open from
 * /proc, and records them before the open goes ahead. */
#include "node/workdir/append_watch.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/fanotify.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/run/namespace.h"
#include "node/stage/deliver.h"
#include "node/stage/opens.h"
#include "node/workdir/destination.h"
#include "node/workdir/mode.h"

enum { PROC_TEXT_LIMIT = 1 << 20, BLOCK_TRIES = 10000, THREADS = 8 };

/* These say nothing of how the file will be written. */
enum { IDLE_FLAGS = O_CLOEXEC | O_LARGEFILE };

struct marking {
    const struct sr_run *run;
    int watch;
};

struct watcher {
    int watch;
    int tree;
    const char *view;
    struct sr_ledger *ledger;
};

int sr_open_watch_create(struct sr_error *err)
{
    int watch =
        fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_REPORT_TID | FAN_UNLIMITED_QUEUE,
                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return watch < 0 ? sr_fail(err, "cannot use fanotify: %m") : watch;
}

int sr_open_watch_mark(int watch, int view)
{
    return fanotify_mark(watch, FAN_MARK_ADD | FAN_MARK_MOUNT, FAN_OPEN_PERM, view, ".");
}

static int mark_view(void *context, struct sr_error *err)
{
    const struct marking *marking = context;
    SR_CLOSE int view = sr_open_view(marking->run, err);
    if (view < 0)
        return -1;
    if (sr_open_watch_mark(marking->watch, view) < 0)
        return sr_fail(err, "cannot watch \"%s\": %m", marking->run->view);
    return 0;
}

int sr_append_watch_start(const struct sr_run *run, struct sr_error *err)
{
    SR_CLOSE int watch = sr_open_watch_create(err);
    if (watch < 0 ||
        sr_namespace_visit(run->job_id, mark_view, &(struct marking){run, watch}, err) < 0)
        return -1;
    return sr_take_fd(&watch);
}

/* The text is the call's number and then its arguments. */
static void parse_call(char *text, struct sr_open *open)
{
    unsigned long arguments[4];
    long number = strtol(text, &text, 10);
    for (size_t i = 0; i < SR_COUNT(arguments); i++)
        arguments[i] = strtoul(text, &text, 16);
    const unsigned long *rest = number == SYS_openat ? arguments + 2 : NULL;
#ifdef SYS_open
    if (number == SYS_creat) {
        arguments[2] = arguments[1];
        arguments[1] = O_WRONLY | O_CREAT | O_TRUNC;
    }
    if (number == SYS_open || number == SYS_creat)
        rest = arguments + 1;
#endif
    if (number == SYS_execve || number == SYS_execveat)
        open->flags = O_RDONLY;
    if (rest) {
        open->flags = (int)rest[0] & ~IDLE_FLAGS;
        open->mode = rest[1] & ALLPERMS;
    }
}

static char *read_proc(pid_t thread, const char *name)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format("/proc/%d/%s", thread, name);
    return path ? sr_file_read(path, PROC_TEXT_LIMIT, NULL, &ignored) : NULL;
}

/* The kernel shows the call only once the thread has gone to sleep in it. */
static void read_call(pid_t thread, struct sr_open *open)
{
    for (int try = 0; try < BLOCK_TRIES; try++, sched_yield()) {
        SR_FREE char *text = read_proc(thread, "syscall");
        if (text && sr_after_prefix(text, "running"))
            continue;
        if (text)
            parse_call(text, open);
        return;
    }
}

static mode_t read_umask(pid_t thread)
{
    static const char label[] = "\nUmask:";
    SR_FREE char *status = read_proc(thread, "status");
    const char *line = status ? strstr(status, label) : NULL;
    return line ? strtoul(line + strlen(label), NULL, 8) : ACCESSPERMS;
}

static int note(const struct watcher *watcher, const struct fanotify_event_metadata *event,
                struct sr_error *err)
{
    struct sr_open open = {.fd = event->fd, .flags = SR_UNKNOWN_FLAGS};
    SR_FREE char *absolute = sr_path_of(event->fd);
    if (!absolute || !(open.path = sr_path_below(absolute, watcher->view)))
        return 0;
    read_call(event->pid, &open);
    if (open.flags != SR_UNKNOWN_FLAGS && (open.flags & O_ACCMODE) == O_RDONLY)
        return 0;
    if (open.flags & O_CREAT)
        open.umask = read_umask(event->pid);
    return sr_note_open(watcher->ledger, watcher->tree, &open, err);
}

static int answer(const struct watcher *watcher, const struct fanotify_event_metadata *event,
                  struct sr_error *err)
{
    SR_CLOSE int fd = event->fd;
    int result = note(watcher, event, err);
    const struct fanotify_response allow = {fd, FAN_ALLOW};
    /* This fails only if the opener has been killed meanwhile. */
    sr_write_all(watcher->watch, &allow, sizeof(allow));
    return result;
}

/* Reading an event opens its file, which takes a round trip if that is at home, and noting it may
 * copy the whole file. So that one open holds up no other, each thread takes one at a time. */
static int serve(struct watcher *watcher, struct sr_error *err)
{
    for (struct fanotify_event_metadata event;;) {
        ssize_t length = read(watcher->watch, &event, sizeof(event));
        /* Another error is about one file, whose open would have failed as well. */
        if (length < 0 && (errno == EBADF || errno == EINVAL || errno == EMFILE))
            return sr_fail(err, "cannot read from fanotify: %m");
        if (FAN_EVENT_OK(&event, length) && event.fd >= 0 && answer(watcher, &event, err) < 0)
            return -1;
    }
}

/* What stops this thread will stop the first one too, which reports it. */
static void *serve_beside(void *watcher)
{
    struct sr_error ignored;
    serve(watcher, &ignored);
    return NULL;
}

int sr_open_watch_serve(int watch, const char *view, const char *tree, const char *state_dir,
                        struct sr_error *err)
{
    /* The other threads use it until the process ends. */
    static struct watcher watcher;
    watcher =
        (struct watcher){watch, open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC), strdup(view), NULL};
    if (watcher.tree < 0 || !watcher.view)
        return sr_fail(err, "cannot open \"%s\": %m", tree);
    if (!(watcher.ledger = sr_ledger_open(state_dir, SR_APPENDS_LEDGER, true, err)))
        return -1;
    pthread_t thread;
    for (int i = 1; i < THREADS && pthread_create(&thread, NULL, serve_beside, &watcher) == 0; i++)
        pthread_detach(thread);
    return serve(&watcher, err);
}

int sr_append_watch_run(const struct sr_run *run, int watch, struct sr_error *err)
{
    SR_FREE char *tree = sr_run_tree(run);
    SR_FREE char *lock_path = sr_path_join(run->state_dir, "watch.lock");
    SR_CLOSE int lock =
        tree && lock_path ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
        sr_closep(&watch);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return sr_fail(err, "cannot lock the watch on the job's files: %m");
    if (watch < 0 && (watch = sr_append_watch_start(run, err)) < 0)
        return -1;
    return sr_open_watch_serve(watch, run->view, tree, run->state_dir, err);
}
