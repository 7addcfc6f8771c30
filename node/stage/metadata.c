/* The mode, group, times, ACL and attributes that the job's files and directories get at home. */
#include <fcntl.h>
#include <sched.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/stage/opens.h"
#include "node/stage/pass.h"

/* A copy belongs to the user, so set-id bits on someone else's file must not come along. */
mode_t sr_version_mode(const struct sr_change *change)
{
    return change->status.st_mode &
           (change->status.st_uid == sr_user_uid() ? ALLPERMS : ACCESSPERMS);
}

mode_t sr_mode_after(const struct sr_pass *pass, const struct sr_change *change,
                     const struct stat *there)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, change->path);
    const struct sr_entry *opened = sr_first_open(pass->appends, change->path);
    mode_t local = change->status.st_mode, home = there->st_mode;
    bool is_kept = local == home;
    if (earlier && earlier->local_mode && earlier->local.inode == change->status.st_ino)
        is_kept |= (earlier->local_mode & ALLPERMS) == (local & ALLPERMS);
    else if (opened && (!pass->plan->is_overlay || sr_changed_at_home(pass, there)))
        is_kept |= opened->local_mode == local && !(local & ~home & S_IXUSR);
    return is_kept ? home & ALLPERMS : sr_version_mode(change);
}

int sr_unless_unsupported(int result)
{
    return result < 0 && (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) ? 0 : result;
}

mode_t sr_begin_creating(const struct sr_pass *pass, const struct sr_change *change, mode_t *saved)
{
    mode_t requested = sr_requested_mode(pass->appends, change);
    mode_t needed = S_ISDIR(change->status.st_mode) ? S_IRWXU : S_IRUSR | S_IWUSR;
    /* Threads share one umask until they part. */
    if (!requested || (requested & ~ACCESSPERMS) || (change->status.st_mode & needed) != needed ||
        unshare(CLONE_FS) < 0)
        return 0;
    *saved = umask(requested & ~change->status.st_mode);
    return requested;
}

char *sr_home_proc_path(const struct sr_pass *pass, const char *path)
{
    return sr_format("/proc/self/fd/%d/%s", pass->destination, path);
}

int sr_read_attributes(const struct sr_pass *pass, struct sr_change *change, int local)
{
    SR_AS_ROOT;
    SR_CLOSE int directory =
        local < 0 ? sr_open_beneath(pass->tree, change->path, O_PATH | O_DIRECTORY) : -1;
    if (local < 0 && directory < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    SR_FREE char *path = sr_fd_path(local < 0 ? directory : local);
    if (!path || sr_attributes_read(path, false, &change->attributes) < 0)
        return -1;
    change->has_only_inherited =
        change->parent &&
        sr_attributes_are_inherited(&change->attributes, &change->parent->attributes);
    return 0;
}

static bool is_refusal(int cause)
{
    return cause == EOPNOTSUPP || cause == EPERM || cause == EACCES || cause == EINVAL ||
           cause == E2BIG || cause == ERANGE || cause == ENOSPC;
}

int sr_give_attributes(struct sr_pass *pass, const struct sr_change *change, const char *path,
                       const struct sr_attributes *attributes, mode_t *mode)
{
    if (sr_attributes_write(path, attributes) == 0)
        return 0;
    int cause = errno;
    if (!is_refusal(cause))
        return -1;
    *mode = sr_mode_without_acl(attributes, *mode);
    if (attributes == &change->attributes && !atomic_exchange(&pass->has_lost_attributes, true))
        sr_notice(pass, "home refuses the ACL or attributes of \"%s\", and perhaps of others: %s",
                  change->path, strerror(cause));
    return 1;
}

/* Whoever may write a file may set its times to the present, but only its owner to any other. */
static int set_times(const struct sr_pass *pass, const struct sr_change *change, const char *path)
{
    const struct timespec times[] = {change->status.st_atim, change->status.st_mtim};
    if (utimensat(pass->destination, path, times, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    if (errno == EPERM && sr_nanoseconds(change->status.st_mtim) >= pass->plan->started)
        utimensat(pass->destination, path, NULL, AT_SYMLINK_NOFOLLOW);
    return errno == EACCES ? 0 : sr_unless_unsupported(-1);
}

int sr_set_metadata(struct sr_pass *pass, const struct sr_change *change, const char *path,
                    mode_t mode, unsigned parts)
{
    struct stat now;
    gid_t group = change->status.st_gid;
    SR_FREE char *reached = sr_home_proc_path(pass, path);
    if (!reached || sr_home_stat(pass, path, &now) < 0 ||
        ((parts & SR_SETS_TIMES) &&
         sr_nanoseconds(now.st_mtim) != sr_nanoseconds(change->status.st_mtim) &&
         set_times(pass, change, path) < 0))
        return -1;
    bool sets_group = (parts & SR_SETS_ACCESS) && group != now.st_gid &&
                      (pass->plan->is_overlay || group != sr_user_gid());
    bool sets_attributes = (parts & SR_SETS_ACCESS) && change->attributes.length;
    if (sets_group && fchownat(pass->destination, path, -1, group, AT_SYMLINK_NOFOLLOW) < 0)
        mode &= ~S_ISGID;
    if (sets_attributes &&
        sr_give_attributes(pass, change, reached, &change->attributes, &mode) < 0)
        return -1;
    if ((sets_group || sets_attributes) && sr_home_stat(pass, path, &now) < 0)
        return -1;
    return (now.st_mode & ALLPERMS) == mode
               ? 0
               : sr_unless_unsupported(fchmodat(pass->destination, path, mode, 0));
}
