/* Opens the daemon's descriptors and mounts its device, and finds it later by its lock. */
#include "node/homefs/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/job/homefs.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/start.h"
#include "node/homefs/warden.h"
#include "node/process/progress.h"
#include "node/process/role_lock.h"
#include "node/stream/link.h"

/* Stored names. */
#define TABLE_FILE "spool.table"
#define LOG_FILE "spool.log"

#define SOCKET_FILE "homefs.socket"

enum { POLL_MS = 200, KILL_MS = 2000, KILL_POLL_MS = 2 };

static void close_all(struct sr_homefs_fds *all)
{
    for (int number = SR_TABLE_FD; number <= SR_SOFTWARE_FD; number++)
        sr_closep(&all->fds[number]);
}

static int open_in(const char *directory, const char *name, int flags, struct sr_error *err)
{
    SR_FREE char *path = sr_path_join(directory, name);
    int fd = path ? open(path, flags | O_CLOEXEC, 0600) : -1;
    return fd < 0 ? sr_fail(err, "cannot open \"%s/%s\": %m", directory, name) : fd;
}

static int open_spool(const struct sr_homefs *homefs, int flags, struct sr_homefs_fds *all,
                      struct sr_error *err)
{
    *all = (struct sr_homefs_fds){{-1, -1, homefs->notices, -1, -1, -1, -1, -1, -1}};
    if ((all->fds[SR_TABLE_FD] = open_in(homefs->state_dir, TABLE_FILE, O_RDWR | flags, err)) < 0)
        return -1;
    return (all->fds[SR_LOG_FD] = open_in(homefs->log_dir, LOG_FILE, O_RDWR | flags, err)) < 0 ? -1
                                                                                               : 0;
}

static int write_status(int table, const char *why_through, struct sr_error *err)
{
    union {
        struct sr_homefs_status status;
        char slot[SR_SLOT_BYTES];
    } first = {.slot = {0}};
    first.status.format = SR_SPOOL_FORMAT;
    first.status.responsive_ms = sr_now_ms();
    snprintf(first.status.why_through, sizeof(first.status.why_through), "%s", why_through ?: "");
    if (sr_write_all(table, &first, sizeof(first)) < 0)
        return sr_fail(err, "cannot write to the OS disk: %m");
    return 0;
}

/* The daemon is the user's, so nothing that it shows may grant rights. */
static int mount_over_home(const struct sr_homefs *homefs, int device, struct sr_error *err)
{
    struct statvfs below;
    const char *sample =
        sr_path_below(homefs->work_dir, homefs->home) ? homefs->work_dir : homefs->home;
    sr_act_as_user(true);
    int known = statvfs(sample, &below);
    sr_act_as_user(false);
    if (known < 0)
        return sr_fail(err, "cannot look at \"%s\": %m", sample);
    unsigned long flags = MS_NOSUID | MS_NODEV | (below.f_flag & ST_NOEXEC ? MS_NOEXEC : 0);
    SR_FREE char *options = sr_format("fd=%d,rootmode=40000,user_id=%u,group_id=%u,allow_other",
                                      device, homefs->user->uid, homefs->user->gid);
    if (!options || mount("sregion", homefs->home, "fuse.sregion", flags, options) < 0)
        return sr_fail(err, "cannot mount FUSE on \"%s\": %m", homefs->home);
    return 0;
}

char *sr_homefs_socket_path(const char *state_dir)
{
    return sr_path_join(state_dir, SOCKET_FILE);
}

static int start_on_home(const struct sr_homefs *homefs, int outside, const char *why_through,
                         struct sr_error *err)
{
    SR_CLEANUP(close_all) struct sr_homefs_fds all;
    SR_FREE char *socket_path = sr_homefs_socket_path(homefs->state_dir);
    if (open_spool(homefs, O_CREAT | O_EXCL, &all, err) < 0 ||
        write_status(all.fds[SR_TABLE_FD], why_through, err) < 0)
        return -1;
    if (!socket_path || access(homefs->program, X_OK) < 0)
        return sr_fail(err, "cannot run \"%s\": %m", homefs->program);
    if ((all.fds[SR_FUSE_FD] = open("/dev/fuse", O_RDWR | O_CLOEXEC)) < 0)
        return sr_fail(err, "cannot open /dev/fuse: %m");
    if ((all.fds[SR_CONTROL_FD] = sr_homefs_listen(socket_path, err)) < 0 ||
        mount_over_home(homefs, all.fds[SR_FUSE_FD], err) < 0)
        return -1;
    return sr_homefs_start_daemon(homefs, outside, &all, err);
}

/* What the daemon may not reach, neither may the job. */
static int bind_tree(const struct sr_homefs *homefs, const struct sr_homefs_tree *tree,
                     struct sr_error *err)
{
    SR_FREE char *top = sr_format("%s/" SR_TREE_PREFIX "%s", homefs->home, tree->name);
    if (top && mount(top, tree->path, NULL, MS_BIND, NULL) == 0
            ? mount(NULL, tree->path, NULL,
                    MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | tree->flags, NULL) < 0
            : errno != EACCES)
        return sr_fail(err, "cannot mount FUSE on \"%s\": %m", tree->path);
    return 0;
}

/* By the time of the binds only the daemon has the device open, so they fail if it dies. */
int sr_homefs_mount(const struct sr_homefs *homefs, int outside, const char *why_through,
                    struct sr_error *err)
{
    if (start_on_home(homefs, outside, why_through, err) < 0)
        return -1;
    for (size_t i = 0; i < homefs->tree_count; i++)
        if (bind_tree(homefs, &homefs->trees[i], err) < 0)
            return -1;
    return 0;
}

static bool look_at(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, status) == 0;
}

/* The lock is in the user's hands, so its owner counts only if that has the run's table. It then
 * also counts as ended once its first thread has. That matters, since another thread of a killed
 * daemon may wait for a page that only the daemon could fill, until the mount is aborted. */
static pid_t find_daemon(const char *state_dir)
{
    struct statx ours, its;
    pid_t owner = sr_role_lock_owner(state_dir, SR_DAEMON_LOCK_FILE);
    char table[PATH_MAX], descriptor[64];
    snprintf(table, sizeof(table), "%s/" TABLE_FILE, state_dir);
    snprintf(descriptor, sizeof(descriptor), "/proc/%d/fd/%d", owner, SR_TABLE_FD);
    bool has_table = owner > 1 && look_at(table, &ours) && look_at(descriptor, &its) &&
                     ours.stx_ino == its.stx_ino && ours.stx_dev_major == its.stx_dev_major &&
                     ours.stx_dev_minor == its.stx_dev_minor;
    return has_table ? owner : 0;
}

bool sr_homefs_is_running(const char *state_dir)
{
    return find_daemon(state_dir) > 0;
}

int sr_homefs_read_status(const char *state_dir, struct sr_homefs_status *status,
                          struct sr_error *err)
{
    SR_CLOSE int table = open_in(state_dir, TABLE_FILE, O_RDONLY, err);
    if (table < 0)
        return -1;
    if (read(table, status, sizeof(*status)) != sizeof(*status) ||
        status->format != SR_SPOOL_FORMAT)
        return sr_fail(err, "\"%s/" TABLE_FILE "\" is damaged, or from another release", state_dir);
    status->why_through[sizeof(status->why_through) - 1] = '\0';
    status->why_no_stream[sizeof(status->why_no_stream) - 1] = '\0';
    status->trouble[sizeof(status->trouble) - 1] = '\0';
    return 0;
}

bool sr_homefs_has_backlog(const char *state_dir)
{
    struct sr_homefs_status status;
    struct sr_error ignored;
    return sr_homefs_read_status(state_dir, &status, &ignored) == 0 &&
           status.retired < status.logged;
}

char *sr_homefs_why_no_stream(const char *state_dir, const struct sr_homefs_status *status)
{
    struct sr_error ignored;
    if (!*status->why_no_stream)
        return NULL;
    SR_CLOSE int errors = open_in(state_dir, SR_STREAM_ERRORS_FILE, O_RDONLY, &ignored);
    SR_FREE char *line = errors < 0 ? NULL : sr_last_error_line(errors, lseek(errors, 0, SEEK_END));
    return sr_printable(line ?: status->why_no_stream);
}

static void pass_progress_on(const struct sr_homefs *homefs, uint64_t *seen)
{
    struct sr_homefs_status status;
    struct sr_error ignored;
    if (sr_homefs_read_status(homefs->state_dir, &status, &ignored) < 0 || status.progress == *seen)
        return;
    *seen = status.progress;
    sr_progress();
}

static int fail_as_told(const struct sr_homefs *homefs, const char *otherwise, struct sr_error *err)
{
    struct sr_homefs_status status;
    if (sr_homefs_read_status(homefs->state_dir, &status, err) < 0)
        return -1;
    SR_FREE char *trouble = sr_printable(status.trouble);
    return sr_fail(err, "%s", trouble && *trouble ? trouble : otherwise);
}

static int recover(const struct sr_homefs *homefs, struct sr_error *err)
{
    struct sr_homefs_status status;
    struct stat log;
    SR_CLEANUP(close_all) struct sr_homefs_fds all;
    if (open_spool(homefs, 0, &all, err) < 0 ||
        sr_homefs_read_status(homefs->state_dir, &status, err) < 0)
        return -1;
    if (fstat(all.fds[SR_LOG_FD], &log) == 0 && (uint64_t)log.st_size <= status.retired &&
        status.logged <= status.retired)
        return 0;
    pid_t child = sr_homefs_start_recovery(homefs, &all, err);
    if (child < 0)
        return -1;
    close_all(&all);
    int ending = -1;
    for (uint64_t seen = status.progress;
         !sr_child_ends_by(child, sr_now_ms() + POLL_MS, &ending);) {
        pass_progress_on(homefs, &seen);
        kill(child, SIGCONT);
    }
    return ending == 0 ? 0 : fail_as_told(homefs, "the process that sends it was killed", err);
}

int sr_homefs_send_all(const struct sr_homefs *homefs, struct sr_error *err)
{
    int result = 0;
    SR_FREE char *path = sr_homefs_socket_path(homefs->state_dir);
    if (!path)
        return sr_fail_memory(err);
    SR_CLOSE int connection = sr_homefs_ask(path, SR_HOMEFS_SEND_ALL, err);
    if (connection < 0)
        return recover(homefs, err);
    for (uint64_t seen = 0; poll(&(struct pollfd){connection, POLLIN, 0}, 1, POLL_MS) <= 0;)
        pass_progress_on(homefs, &seen);
    if (recv(connection, &result, sizeof(result), 0) != sizeof(result))
        return recover(homefs, err);
    return result == 0 ? 0 : fail_as_told(homefs, strerror(-result), err);
}

void sr_homefs_kill(const char *state_dir)
{
    pid_t daemon = find_daemon(state_dir);
    SR_CLOSE int ended = daemon ? (int)syscall(SYS_pidfd_open, daemon, 0) : -1;
    if (!daemon || kill(-daemon, SIGKILL) < 0)
        return;
    for (int64_t end = sr_now_ms() + KILL_MS; sr_homefs_is_running(state_dir) && sr_now_ms() < end;)
        poll(&(struct pollfd){ended, POLLIN, 0}, 1, KILL_POLL_MS);
}

void sr_homefs_abort(const char *home)
{
    umount2(home, MNT_FORCE);
}
