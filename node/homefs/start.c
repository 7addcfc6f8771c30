/* Packs the daemon's arguments and descriptors, for a new process or for a warden's order. */
#include "node/homefs/start.h"

#include <argz.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/util/fd_passing.h"
#include "lib/util/text.h"
#include "node/homefs/warden.h"
#include "node/process/title.h"

enum { SPARE_FD = 16, WARDEN_HAS_GONE = -2 };

static int list_arguments(const struct sr_homefs *homefs, const char *command, struct sr_strv *argv)
{
    const char *const texts[] = {"sregion-homefs", command, homefs->home, homefs->work_dir};
    const int64_t numbers[] = {homefs->reserve, homefs->node_count, homefs->starts_fresh,
                               homefs->software_limit};
    int result = 0;
    for (size_t i = 0; i < SR_COUNT(texts); i++)
        result |= sr_strv_add(argv, texts[i]);
    result |= sr_strv_take(argv, sr_format("%u", homefs->user->uid));
    result |= sr_strv_take(argv, sr_format("%u", homefs->user->gid));
    result |= sr_strv_add(argv, homefs->job);
    result |= sr_strv_add(argv, homefs->node);
    for (size_t i = 0; i < SR_COUNT(numbers); i++)
        result |= sr_strv_take(argv, sr_format("%" PRId64, numbers[i]));
    sr_strv_foreach (pattern, &homefs->software_paths)
        result |= sr_strv_add(argv, pattern);
    if (homefs->tree_count)
        result |= sr_strv_add(argv, "--");
    for (size_t i = 0; i < homefs->tree_count; i++) {
        result |= sr_strv_add(argv, homefs->trees[i].name);
        result |= sr_strv_add(argv, homefs->trees[i].source);
        result |= sr_strv_add(argv, homefs->trees[i].path);
    }
    return result;
}

/* By way of spare numbers, since one descriptor may have the number that another is to get. */
static int place_descriptors(const struct sr_homefs_fds *all, posix_spawn_file_actions_t *actions)
{
    int spare = SPARE_FD, result = 0;
    for (int number = 0; number <= SR_SOFTWARE_FD; number++)
        spare = MAX(spare, all->fds[number] + 1);
    for (int number = 0; number <= SR_SOFTWARE_FD; number++)
        result |=
            all->fds[number] < 0
                ? posix_spawn_file_actions_addopen(actions, spare + number, "/dev/null", O_RDWR, 0)
                : posix_spawn_file_actions_adddup2(actions, all->fds[number], spare + number);
    for (int number = 0; number <= SR_SOFTWARE_FD; number++)
        result |= posix_spawn_file_actions_adddup2(actions, spare + number, number);
    return result | posix_spawn_file_actions_addclosefrom_np(actions, SR_SOFTWARE_FD + 1);
}

static pid_t spawn(const char *program, char **argv, const struct sr_homefs_fds *all,
                   struct sr_error *err)
{
    SR_CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    if (place_descriptors(all, &actions) != 0)
        return sr_fail_memory(err);
    if ((errno = posix_spawn(&child, program, &actions, NULL, argv, environ)))
        return sr_fail(err, "cannot run \"%s\": %m", program);
    return child;
}

/* The one that this process started last. */
static struct {
    int socket;
    char *made_for;
} warden = {.socket = -1};

/* A daemon inherits its warden's program, groups and mounts, and all that is in its memory. */
static char *describe_warden(const struct sr_homefs *homefs, int outside, struct sr_error *err)
{
    struct stat program, namespace;
    SR_FREE char *text = NULL;
    if (stat(homefs->program, &program) < 0 || fstat(outside, &namespace) < 0) {
        sr_error_set(err, "cannot run \"%s\": %m", homefs->program);
        return NULL;
    }
    int result =
        sr_append(&text, "%ju %jd %ju %u", (uintmax_t)program.st_ino, (intmax_t)program.st_ctime,
                  (uintmax_t) namespace.st_ino, homefs->user->uid);
    for (size_t i = 0; i < homefs->user->group_count; i++)
        result |= sr_append(&text, " %u", homefs->user->groups[i]);
    if (result == 0)
        return SR_TAKE(text);
    sr_error_set(err, "out of memory");
    return NULL;
}

static int start_warden(const struct sr_homefs *homefs, struct sr_error *err)
{
    int ends[2];
    SR_FREE char *room = sr_format("%*s", SR_TITLE_ROOM, "");
    sr_closep(&warden.socket);
    if (!room || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return sr_fail(err, "cannot start sregion-homefs: %m");
    SR_CLOSE int orders = ends[1];
    warden.socket = ends[0];
    const struct sr_homefs_fds all = {{orders, -1, homefs->notices, -1, -1, -1, -1, -1, -1}};
    char *argv[] = {"sregion-homefs", SR_WARDEN_COMMAND, room, NULL};
    return spawn(homefs->program, argv, &all, err) < 0 ? -1 : 0;
}

static int pack_order(const struct sr_homefs *homefs, char **order, size_t *length)
{
    SR_STRV struct sr_strv words = {0};
    int result = sr_strv_add(&words, homefs->state_dir);
    result |= sr_strv_take(&words, sr_format("%u", homefs->user->uid));
    result |= sr_strv_take(&words, sr_format("%u", homefs->user->gid));
    result |= sr_strv_add(&words, homefs->submit_host ?: "");
    sr_strv_foreach (word, &homefs->stream_command)
        result |= sr_strv_add(&words, word);
    result |= sr_strv_add(&words, "");
    result |= list_arguments(homefs, "serve", &words);
    return result ?: argz_create(words.items, order, length);
}

static int send_order(const struct sr_homefs *homefs, const struct sr_homefs_fds *all,
                      struct sr_error *err)
{
    SR_FREE char *order = NULL;
    size_t length = 0;
    int ends[2];
    if (pack_order(homefs, &order, &length) != 0 || pipe2(ends, O_CLOEXEC) < 0)
        return sr_fail(err, "cannot start sregion-homefs: %m");
    SR_CLOSE int answer = ends[0];
    const int fds[] = {ends[1],
                       homefs->notices,
                       all->fds[SR_TABLE_FD],
                       all->fds[SR_LOG_FD],
                       all->fds[SR_FUSE_FD],
                       all->fds[SR_CONTROL_FD],
                       homefs->software};
    size_t count = SR_COUNT(fds) - !homefs->software_limit;
    int sent = sr_send_with_fds(warden.socket, order, length, fds, count, 0);
    sr_closep(&ends[1]);
    if (sent < 0 && errno != EPIPE && errno != ECONNRESET)
        return sr_fail(err, "cannot start sregion-homefs: %m");
    ssize_t got = TEMP_FAILURE_RETRY(read(answer, err->text, sizeof(err->text)));
    if (got > 0)
        return *err->text ? -1 : 0;
    sr_error_set(err, "\"%s\" has ended at its start", homefs->program);
    return WARDEN_HAS_GONE;
}

static int order_daemon(const struct sr_homefs *homefs, int outside,
                        const struct sr_homefs_fds *all, struct sr_error *err)
{
    SR_FREE char *needed = describe_warden(homefs, outside, err);
    if (!needed)
        return -1;
    int result = sr_equal(needed, warden.made_for) ? send_order(homefs, all, err) : WARDEN_HAS_GONE;
    if (result != WARDEN_HAS_GONE)
        return result;
    free(warden.made_for);
    warden.made_for = SR_TAKE(needed);
    return start_warden(homefs, err) < 0 || send_order(homefs, all, err) < 0 ? -1 : 0;
}

/* Among the job's mounts, the program could be below one that waits for this very daemon. */
int sr_homefs_start_daemon(const struct sr_homefs *homefs, int outside,
                           const struct sr_homefs_fds *all, struct sr_error *err)
{
    SR_CLOSE int inside = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (inside < 0 || setns(outside, CLONE_NEWNS) < 0)
        return sr_fail(err, "cannot start sregion-homefs: %m");
    int result = order_daemon(homefs, outside, all, err);
    /* The caller would go on to mount among the node's own. */
    if (setns(inside, CLONE_NEWNS) < 0)
        abort();
    return result;
}

pid_t sr_homefs_start_recovery(const struct sr_homefs *homefs, const struct sr_homefs_fds *all,
                               struct sr_error *err)
{
    SR_STRV struct sr_strv argv = {0};
    if (list_arguments(homefs, "recover", &argv) != 0)
        return sr_fail_memory(err);
    return spawn(homefs->program, argv.items, all, err);
}
