#include "plugin/node/job/destination.h"

#include <fcntl.h>
#include <pwd.h>
#include <time.h>

#include "lib/job/step.h"
#include "lib/util/text.h"
#include "plugin/node/commands.h"
#include "plugin/node/stage/ledger.h"
#include "plugin/node/stage/path.h"

int sr_open_as_user(const char *path, struct sr_error *err)
{
    SR_AS_USER;
    /* Looking up "." takes the right to enter. */
    SR_FREE char *inside = sr_format("%s/.", path);
    int fd = inside ? open(inside, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return fd < 0 ? sr_fail(err, "cannot use the working directory \"%s\": %m", path) : fd;
}

/* Files on the VM's own disks go when it does. */
static bool is_shared(int directory, const char *path)
{
    struct stat status, local;
    SR_AS_USER;
    return fstat(directory, &status) == 0 && !sr_path_below(path, "/tmp") &&
           stat("/", &local) == 0 && status.st_dev != local.st_dev;
}

static char *real_path_if_shared(const char *path)
{
    struct sr_error ignored;
    SR_CLOSE int directory = path && *path == '/' ? sr_open_as_user(path, &ignored) : -1;
    SR_FREE char *real = directory < 0 ? NULL : sr_path_of(directory);
    return real && is_shared(directory, real) ? SR_TAKE(real) : NULL;
}

char *sr_find_shared_directory(const char *submit_dir)
{
    char *found = real_path_if_shared(submit_dir);
    const struct passwd *user = found ? NULL : getpwuid(sr_user_uid());
    return user ? real_path_if_shared(user->pw_dir) : found;
}

bool sr_works_in_tmp(const struct sr_run *run)
{
    return sr_path_below(run->work_dir, "/tmp") != NULL;
}

/* A submit directory in /tmp is as local as the working directory. Any other must be usable, or
 * the output would turn up where nobody looks for it. */
static int choose_for_tmp(struct sr_run *run, const char *submit_dir, struct sr_error *err)
{
    if (*submit_dir && !sr_path_below(submit_dir, "/tmp")) {
        SR_CLOSE int directory = sr_open_as_user(submit_dir, err);
        if (directory < 0)
            return sr_fail(err, "cannot use the submit directory \"%s\" for the output: %m",
                           submit_dir);
    }
    if ((run->home = real_path_if_shared(submit_dir)))
        return 0;
    run->home = sr_find_shared_directory(NULL);
    if (run->home)
        sr_reply(SR_REPLY_SAY, "the nodes cannot reach \"%s\", so the output goes to \"%s\"",
                 submit_dir, run->home);
    return 0;
}

int sr_choose_destination(struct sr_run *run, const char *work_dir, const char *submit_dir,
                          struct sr_error *err)
{
    run->work_dir = sr_path_tidy(work_dir);
    if (run->work_dir && sr_works_in_tmp(run))
        return choose_for_tmp(run, submit_dir, err);
    SR_CLOSE int directory = sr_open_as_user(work_dir, err);
    if (directory < 0)
        return -1;
    free(run->work_dir);
    if (!(run->work_dir = sr_path_of(directory)))
        return sr_fail(err, "cannot find the path of \"%s\": %m", work_dir);
    if (sr_works_in_tmp(run))
        return choose_for_tmp(run, submit_dir, err);
    run->home = real_path_if_shared(run->work_dir);
    return 0;
}

/* A file's ctime comes from the server, whose clock is not ours. */
void sr_stamp_start(struct sr_run *run, const char *node)
{
    SR_AS_USER;
    struct stat status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    run->started = sr_nanoseconds(now);
    if (stat(run->home, &status) == 0)
        run->home_mode = status.st_mode & ALLPERMS;
    SR_FREE char *probe = sr_format("%s/.sregion-%s-%s.clock", run->home, run->label, node);
    SR_CLOSE int fd = probe ? open(probe, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0)
        run->started = sr_nanoseconds(status.st_ctim);
    sr_closep(&fd);
    unlink(probe);
}
