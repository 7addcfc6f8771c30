/* Resolves a job's working directory with its user's rights, and checks that it is on a shared
 * file system and not on one that goes with the VM. */
#include "node/workdir/destination.h"

#include <fcntl.h>
#include <pwd.h>
#include <time.h>

#include "lib/job/step.h"
#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/kinds.h"
#include "node/fs/path.h"
#include "node/report/reply.h"
#include "node/run/private_tmp.h"
#include "node/stage/ledger.h"

static int open_as_user(const char *path, struct sr_error *err)
{
    SR_AS_USER;
    /* Looking up "." takes the right to enter. */
    SR_FREE char *inside = sr_format("%s/.", path);
    int fd = inside ? open(inside, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return fd < 0 ? sr_fail(err, "cannot use the working directory \"%s\": %m", path) : fd;
}

/* Through a link, the user could cover a directory that set-id programs trust, or have a read-only
 * mount remounted. */
int sr_open_view(const struct sr_run *run, struct sr_error *err)
{
    SR_CLOSE int view = open_as_user(run->view, err);
    if (view < 0)
        return -1;
    SR_FREE char *real = sr_path_of(view);
    if (!sr_equal(real, run->view))
        return sr_fail(err, "cannot use the working directory \"%s\": it leads through a link",
                       run->view);
    return sr_take_fd(&view);
}

static bool is_on(const struct stat *status, const char *path)
{
    struct stat local;
    return stat(path, &local) == 0 && status->st_dev == local.st_dev;
}

static bool is_local_kind(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && sr_is_local_kind(&system);
}

bool sr_is_shared(const struct sr_config *config, const char *path)
{
    struct stat status;
    SR_AS_USER;
    if (sr_below_private_tmp(path) || stat(path, &status) < 0)
        return false;
    sr_strv_foreach (root, &config->node.scratch_roots)
        if (is_on(&status, root))
            return false;
    if (is_on(&status, "/"))
        return false;
    /* The config vouches for home. Its server is spared a question where the path allows. */
    const char *home = config->node.home_path;
    return (sr_path_below(path, home) && is_on(&status, home)) || !is_local_kind(path) ||
           is_on(&status, home);
}

static char *real_path_if_shared(const struct sr_config *config, const char *path)
{
    struct sr_error ignored;
    SR_CLOSE int directory = path && *path == '/' ? open_as_user(path, &ignored) : -1;
    SR_FREE char *real = directory < 0 ? NULL : sr_path_of(directory);
    return real && sr_is_shared(config, real) ? SR_TAKE(real) : NULL;
}

char *sr_find_shared_directory(const struct sr_config *config, const char *submit_dir)
{
    char *found = real_path_if_shared(config, submit_dir);
    const struct passwd *user = found ? NULL : getpwuid(sr_user_uid());
    return user ? real_path_if_shared(config, user->pw_dir) : found;
}

bool sr_works_in_tmp(const struct sr_run *run)
{
    return sr_below_private_tmp(run->work_dir) != NULL;
}

/* A submit directory in /tmp is as local as the working directory. Any other must be usable, or
 * the output would turn up where nobody looks for it. */
static int choose_for_tmp(const struct sr_config *config, struct sr_run *run,
                          const char *submit_dir, struct sr_error *err)
{
    if (*submit_dir && !sr_below_private_tmp(submit_dir)) {
        SR_CLOSE int directory = open_as_user(submit_dir, err);
        if (directory < 0)
            return sr_fail(err, "cannot use the submit directory \"%s\" for the output: %m",
                           submit_dir);
    }
    if ((run->destination = real_path_if_shared(config, submit_dir)))
        return 0;
    run->destination = sr_find_shared_directory(config, NULL);
    if (run->destination)
        sr_reply(SR_REPLY_SAY, "the nodes cannot reach \"%s\", so the output goes to \"%s\"",
                 submit_dir, run->destination);
    return 0;
}

int sr_choose_destination(const struct sr_config *config, struct sr_run *run, const char *work_dir,
                          const char *submit_dir, struct sr_error *err)
{
    run->work_dir = sr_path_tidy(work_dir);
    if (run->work_dir && sr_works_in_tmp(run))
        return choose_for_tmp(config, run, submit_dir, err);
    SR_CLOSE int directory = open_as_user(work_dir, err);
    if (directory < 0)
        return -1;
    free(run->work_dir);
    if (!(run->work_dir = sr_path_of(directory)))
        return sr_fail(err, "cannot find the path of \"%s\": %m", work_dir);
    if (sr_works_in_tmp(run))
        return choose_for_tmp(config, run, submit_dir, err);
    run->destination = real_path_if_shared(config, run->work_dir);
    return 0;
}

/* A ctime comes from the server, whose clock is not ours. Touching the directory reads that clock
 * in one round trip, and takes only the right to write there. */
void sr_stamp_start(struct sr_run *run)
{
    SR_AS_USER;
    struct stat status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    run->started = sr_nanoseconds(now);
    bool is_touched = utimensat(AT_FDCWD, run->destination, NULL, 0) == 0;
    if (stat(run->destination, &status) < 0)
        return;
    run->destination_mode = status.st_mode & ALLPERMS;
    run->destination_inode = (int64_t)status.st_ino;
    if (is_touched)
        run->started = sr_nanoseconds(status.st_ctim);
}

/* An ancestor that is the user's own and shared shows that home is up and mounted. */
bool sr_restore_destination(const struct sr_config *config, const struct sr_run *run)
{
    SR_AS_USER;
    struct sr_error ignored;
    struct stat status;
    SR_FREE char *ancestor = run->destination ? strdup(run->destination) : NULL;
    if (!ancestor || stat(ancestor, &status) == 0)
        return false;
    do {
        if (errno != ENOENT || !strrchr(ancestor + 1, '/'))
            return false;
        *strrchr(ancestor, '/') = '\0';
    } while (stat(ancestor, &status) < 0);
    return status.st_uid == run->user.uid && sr_is_shared(config, ancestor) &&
           sr_make_directories(run->destination, 0700, &ignored) == 0;
}
