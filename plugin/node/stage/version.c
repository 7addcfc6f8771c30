/* The job's version of a file or link: writing it at home, and recognising it there. */
#include <fcntl.h>
#include <limits.h>

#include "plugin/node/stage/copy.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/user.h"

#include "lib/util/text.h"

/* A copy belongs to the user, so set-id bits on someone else's file must not come along. */
mode_t sr_version_mode(const struct sr_change *change)
{
    return change->status.st_mode &
           (change->status.st_uid == sr_user_uid() ? ALLPERMS : ACCESSPERMS);
}

static int write_link(int home, const char *path, const struct sr_change *change)
{
    const struct timespec times[] = {change->status.st_atim, change->status.st_mtim};
    if (symlinkat(change->link_target, home, path) < 0)
        return -1;
    /* Not every file system keeps a link's times. */
    utimensat(home, path, times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

/* A file in the job's usual group takes the one that home's directory gives it. */
static bool needs_group(const struct sr_change *change)
{
    return change->status.st_gid != sr_user_gid() || (sr_version_mode(change) & S_ISGID);
}

/* Most files can start with their final mode, which saves a round trip. Others must not be open to
 * a group that is not yet theirs. */
static mode_t starting_mode(const struct sr_change *change)
{
    return S_IRUSR | S_IWUSR | (needs_group(change) ? 0 : sr_version_mode(change) & ACCESSPERMS);
}

static int set_group_and_mode(int fd, const struct sr_change *change)
{
    mode_t mode = sr_version_mode(change);
    struct statx now;
    if (needs_group(change))
        return fchmod(fd, fchown(fd, -1, change->status.st_gid) == 0 ? mode : mode & ~S_ISGID);
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MODE, &now) == 0 &&
        (now.stx_mode & ALLPERMS) == mode)
        return 0;
    return fchmod(fd, mode);
}

/* Some homes, such as SMB shares, refuse modes or times. The content matters more. */
static int unless_unsupported(int result)
{
    return result < 0 && (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) ? 0 : result;
}

static bool is_private(const struct sr_pass *pass, const struct sr_change *directory)
{
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, directory->path);
    return entry && (entry->flags & SR_ENTRY_CREATED) && !(entry->home_mode & (S_IWGRP | S_IWOTH));
}

/* O_EXCL costs NFS 4 a round trip. In a directory of ours that others cannot write to, the name can
 * only be taken by the remains of a killed pass, and a look at the open file shows those. */
static int create_file(const struct sr_pass *pass, const char *path, const struct sr_change *change)
{
    const int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    struct statx status;
    if (is_private(pass, change->parent)) {
        SR_CLOSE int fd = openat(pass->home, path, flags, starting_mode(change));
        if (fd >= 0 &&
            statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_NLINK | STATX_SIZE, &status) == 0 &&
            S_ISREG(status.stx_mode) && status.stx_nlink == 1 && status.stx_size == 0)
            return sr_take_fd(&fd);
    }
    return openat(pass->home, path, flags | O_EXCL, starting_mode(change));
}

static int fill_file(const struct sr_pass *pass, const char *path, const struct sr_change *change,
                     int local)
{
    if (change->spool && renameat(pass->home, change->spool, pass->home, path) == 0)
        return fcntl(local, F_DUPFD_CLOEXEC, 0);
    SR_CLOSE int fd = create_file(pass, path, change);
    return fd < 0 || sr_copy_content(local, fd, change->status.st_size) < 0 ? -1 : sr_take_fd(&fd);
}

static int write_file(const struct sr_pass *pass, const char *path, const struct sr_change *change,
                      int local)
{
    const struct timespec times[] = {change->status.st_atim, change->status.st_mtim};
    SR_CLOSE int fd = fill_file(pass, path, change, local);
    if (fd < 0 || fsync(fd) < 0 || unless_unsupported(set_group_and_mode(fd, change)) < 0 ||
        unless_unsupported(futimens(fd, times)) < 0)
        return -1;
    return close(sr_take_fd(&fd));
}

static int write_either(const struct sr_pass *pass, const char *path,
                        const struct sr_change *change, int local)
{
    return change->kind == SR_CHANGE_LINK ? write_link(pass->home, path, change)
                                          : write_file(pass, path, change, local);
}

char *sr_write_version(const struct sr_pass *pass, const struct sr_change *change, int local,
                       const char *target, struct sr_part part)
{
    SR_FREE char *temporary = sr_part_path(pass, target, part);
    if (!temporary)
        return NULL;
    int result = write_either(pass, temporary, change, local);
    /* An earlier pass was killed here. */
    if (result < 0 && errno == EEXIST && unlinkat(pass->home, temporary, 0) == 0)
        result = write_either(pass, temporary, change, local);
    if (result == 0)
        return SR_TAKE(temporary);
    int cause = errno;
    unlinkat(pass->home, temporary, 0);
    errno = cause;
    return NULL;
}

bool sr_is_same_version(const struct sr_pass *pass, const struct sr_change *change, int local,
                        const char *path, const struct stat *status)
{
    if ((status->st_mode & S_IFMT) != (change->status.st_mode & S_IFMT) ||
        status->st_size != change->status.st_size)
        return false;
    if (change->kind == SR_CHANGE_LINK) {
        char target[PATH_MAX] = {0};
        return readlinkat(pass->home, path, target, sizeof(target) - 1) >= 0 &&
               sr_equal(target, change->link_target);
    }
    SR_CLOSE int fd = openat(pass->home, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && sr_common_length(local, 0, fd, 0, status->st_size) == status->st_size;
}
