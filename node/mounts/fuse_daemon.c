/* The FUSE supervisor, sregion-warden, which starts one daemon outside Slurm's reach and records
 * its messages and its end. Also how other processes find and stop the two. */
#include "node/mounts/fuse_daemon.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/util/cgroups.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/fs/path.h"
#include "node/mounts/log.h"
#include "node/process/role_lock.h"
#include "node/process/warden.h"

/* In the mount's private directory. */
#define SUPERVISOR_FILE "warden.lock" /* a stored name */
#define PID_FILE "daemon.pid"
#define MESSAGES_FILE "daemon.words"

enum {
    POLL_MS = 20,
    KILL_MS = 2000,
    MESSAGES_BYTES = 1500,
    LOG_BYTES = 4 << 20,
    SMALL_FILE = 4096
};

static void write_private(const struct sr_run_mount *mount, const char *name, const char *text)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_path_join(mount->share.private_dir, name);
    if (path && text)
        sr_file_replace(path, text, strlen(text), 0600, &ignored);
}

static char *read_private(const struct sr_run_mount *mount, const char *name)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_path_join(mount->share.private_dir, name);
    return path ? sr_file_read(path, SMALL_FILE, NULL, &ignored) : NULL;
}

static void add_messages(const struct sr_run_mount *mount, const char *line, bool is_logged)
{
    SR_FREE char *messages = read_private(mount, MESSAGES_FILE);
    if (is_logged)
        sr_mount_log(mount, line);
    if (sr_append(&messages, "%s", line) < 0)
        return;
    size_t length = strlen(messages);
    write_private(mount, MESSAGES_FILE,
                  messages + (length > MESSAGES_BYTES ? length - MESSAGES_BYTES : 0));
}

/* By whole lines, so that no secret is cut in two before it is blanked. */
static void copy_messages(const struct sr_run_mount *mount, int from)
{
    SR_FCLOSE FILE *stream = fdopen(from, "r");
    SR_FREE char *line = NULL;
    for (size_t size = 0, total = 0; stream && getline(&line, &size, stream) > 0;) {
        sr_share_redact(&mount->share, line);
        add_messages(mount, line, total <= LOG_BYTES);
        if (total <= LOG_BYTES && total + strlen(line) > LOG_BYTES)
            sr_mount_log(mount, "the daemon has said too much, and the rest is left out");
        total += strlen(line);
    }
}

/* slurmstepd's shield against the OOM killer is not for a program that may grow. */
static _Noreturn void become_daemon(const struct sr_recipe *recipe, int output)
{
    SR_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    sr_write_all(score, "0", 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sr_command_exec(
        &(struct sr_command){.argv = (const char *const *)recipe->argv.items,
                             .environment = (const char *const *)recipe->environment.items},
        output);
}

static void run_daemon(const struct sr_run_mount *mount, const struct sr_recipe *recipe)
{
    int ends[2], status = 0;
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0)
        become_daemon(recipe, ends[1]);
    SR_FREE char *note = child < 0 ? sr_format("cannot start it: %m") : sr_format("%d", child);
    write_private(mount, child < 0 ? MESSAGES_FILE : PID_FILE, note);
    if (child < 0)
        return;
    close(ends[1]);
    copy_messages(mount, ends[0]);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    SR_FREE char *end = WIFSIGNALED(status)
                            ? sr_format("the daemon was killed by signal %d", WTERMSIG(status))
                            : sr_format("the daemon ended with status %d", WEXITSTATUS(status));
    if (end)
        add_messages(mount, end, true);
}

struct launch {
    const struct sr_run_mount *mount;
    const struct sr_recipe *recipe;
};

/* Slurm also finds a step's processes by their group or their cgroup, so it leaves those too. */
static _Noreturn void be_supervisor(const void *context, int ready)
{
    const struct launch *launch = context;
    const struct sr_run_mount *mount = launch->mount;
    struct sr_error err;
    dup2(ready, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_NAME, "sregion-warden");
    if (setsid() < 0 || setgroups(0, NULL) < 0)
        dprintf(STDOUT_FILENO, "cannot leave the job's session: %m");
    else if (sr_leave_cgroups(&err) < 0 ||
             sr_role_lock_take(mount->share.private_dir, SUPERVISOR_FILE, &err) < 0)
        dprintf(STDOUT_FILENO, "%s", err.text);
    else if (dup2(STDIN_FILENO, STDOUT_FILENO) >= 0 && dup2(STDIN_FILENO, STDERR_FILENO) >= 0)
        run_daemon(mount, launch->recipe);
    _exit(EXIT_SUCCESS);
}

int sr_daemon_start(const struct sr_run_mount *mount, const struct sr_recipe *recipe,
                    struct sr_error *err)
{
    int64_t deadline = sr_now_ms() + mount->share.mount->timeout * 1000;
    if (sr_warden_start(be_supervisor, &(struct launch){mount, recipe}, "its daemon", err) < 0)
        return -1;
    while (sr_daemon_is_running(mount) && sr_now_ms() < deadline) {
        if (sr_is_mount_point(mount->share.target))
            return 0;
        sr_sleep_ms(POLL_MS);
    }
    bool has_timed_out = sr_daemon_is_running(mount);
    sr_daemon_stop(mount, 0);
    SR_FREE char *messages = sr_daemon_last_messages(mount);
    return sr_share_diagnose(&mount->share, messages ? messages : "", has_timed_out, err);
}

static pid_t supervisor_of(const struct sr_run_mount *mount)
{
    return sr_role_lock_owner(mount->share.private_dir, SUPERVISOR_FILE);
}

bool sr_daemon_is_running(const struct sr_run_mount *mount)
{
    return supervisor_of(mount) > 0;
}

char *sr_daemon_last_messages(const struct sr_run_mount *mount)
{
    return read_private(mount, MESSAGES_FILE);
}

static int64_t counter_in(const char *counters, const char *name)
{
    const char *line = counters ? strstr(counters, name) : NULL;
    return line ? strtoll(line + strlen(name), NULL, 10) : 0;
}

struct sr_traffic sr_daemon_traffic(const struct sr_run_mount *mount)
{
    struct sr_error ignored;
    SR_FREE char *pid = read_private(mount, PID_FILE);
    SR_FREE char *path = pid ? sr_format("/proc/%s/io", pid) : NULL;
    SR_FREE char *counters = path ? sr_file_read(path, SMALL_FILE, NULL, &ignored) : NULL;
    return (struct sr_traffic){counter_in(counters, "rchar:"), counter_in(counters, "wchar:")};
}

static void await_end(const struct sr_run_mount *mount, int64_t timeout_ms)
{
    for (int64_t end = sr_now_ms() + timeout_ms; supervisor_of(mount) && sr_now_ms() < end;)
        sr_sleep_ms(POLL_MS);
}

void sr_daemon_stop(const struct sr_run_mount *mount, int64_t timeout_ms)
{
    await_end(mount, timeout_ms);
    pid_t supervisor = supervisor_of(mount);
    if (supervisor > 1 && kill(-supervisor, SIGKILL) == 0)
        await_end(mount, KILL_MS);
}
