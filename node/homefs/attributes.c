/* A file's status, its extended attributes and ACLs, and the rights to it. */
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "node/homefs/requests.h"

enum {
    SETS_TIMES = FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME,
    SETS_OWNER = FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID,
};

/* The kernel opens a pipe or a socket without telling us, so we do not hold one that is removed. */
static int stat_inode(struct sr_inode *inode, enum sr_freshness freshness, struct stat *status)
{
    int result = sr_view_stat(inode, freshness, status);
    if (result == -ESTALE && S_ISREG(inode->type))
        return sr_software_stat_removed(inode, status);
    if (result != -ESTALE || !(S_ISFIFO(inode->type) || S_ISSOCK(inode->type)))
        return result;
    SR_LOCKED;
    *status = (struct stat){.st_ino = inode->id.number,
                            .st_mode = inode->type | S_IRUSR | S_IWUSR,
                            .st_uid = sr_home.uid,
                            .st_gid = sr_home.gid};
    return 0;
}

static void reply_with_status(fuse_req_t request, struct sr_inode *inode, int result,
                              enum sr_freshness freshness)
{
    struct stat status;
    if (result < 0 || (result = stat_inode(inode, freshness, &status)) < 0)
        sr_reply_result(request, result);
    else
        fuse_reply_attr(request, &status, 0);
}

/* Only the kernel's own checks, as before a read, name a handle. */
static void get_status(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    struct stat status;
    double timeout;
    if (sr_software_stat(sr_inode_of(number), &status, &timeout) == 0)
        fuse_reply_attr(request, &status, timeout);
    else
        reply_with_status(request, sr_inode_of(number), 0,
                          info                                 ? SR_FOR_READ
                          : S_ISDIR(sr_inode_of(number)->type) ? SR_BUT_ATIME
                                                               : SR_AS_STAT);
}

static void forget_sample(struct sr_inode *inode)
{
    SR_LOCKED;
    free(SR_TAKE(inode->sample));
}

static int set_size(struct sr_inode *inode, struct sr_handle *handle, off_t size)
{
    int result = handle ? sr_cache_resize(handle, size) : SR_NOT_SPOOLED;
    if (result != SR_NOT_SPOOLED)
        return result;
    struct stat status;
    if (sr_view_stat(inode, SR_AS_CACHED, &status) < 0 || size < status.st_size)
        sr_give_up_checksums(inode);
    if (handle) {
        int fd = sr_prepare_change(inode) ?: sr_handle_reach(handle);
        return fd < 0 ? fd : sr_checked(ftruncate(fd, size));
    }
    SR_CLOSE int fd = sr_reach_in_order(inode);
    return fd < 0 ? fd : sr_checked(truncate(sr_proc_path(fd).text, size));
}

static int set_owner(struct sr_inode *inode, const struct stat *wanted, int which)
{
    SR_CLOSE int fd = sr_reach_in_order(inode);
    uid_t uid = which & FUSE_SET_ATTR_UID ? wanted->st_uid : (uid_t)-1;
    gid_t gid = which & FUSE_SET_ATTR_GID ? wanted->st_gid : (gid_t)-1;
    return fd < 0 ? fd : sr_checked(fchownat(fd, "", uid, gid, AT_EMPTY_PATH));
}

static int set_mode(struct sr_inode *inode, mode_t mode)
{
    int result = sr_cache_set_mode(inode, mode);
    if (result != SR_NOT_SPOOLED)
        return result;
    SR_CLOSE int fd = sr_reach_in_order(inode);
    /* The kernel would go on finding the names inside that it has kept. */
    if (S_ISDIR(inode->type) && !(mode & S_IXUSR))
        sr_await_timeouts();
    return fd < 0 ? fd : sr_checked(chmod(sr_proc_path(fd).text, mode & ALLPERMS));
}

static struct timespec time_to_set(struct timespec time, bool is_set, bool is_now)
{
    return is_set && !is_now ? time : (struct timespec){.tv_nsec = is_set ? UTIME_NOW : UTIME_OMIT};
}

static int set_times(struct sr_inode *inode, const struct stat *wanted, int which)
{
    const struct timespec times[] = {
        time_to_set(wanted->st_atim, which & FUSE_SET_ATTR_ATIME, which & FUSE_SET_ATTR_ATIME_NOW),
        time_to_set(wanted->st_mtim, which & FUSE_SET_ATTR_MTIME, which & FUSE_SET_ATTR_MTIME_NOW),
    };
    int result = sr_cache_set_times(inode, times);
    if (result != SR_NOT_SPOOLED)
        return result;
    SR_CLOSE int fd = sr_reach_in_order(inode);
    return fd < 0 ? fd : sr_checked(utimensat(AT_FDCWD, sr_proc_path(fd).text, times, 0));
}

/* A request for nothing is a chown(-1, -1). A truncation sets the times by itself. */
static void set_status(fuse_req_t request, fuse_ino_t number, struct stat *wanted, int which,
                       struct fuse_file_info *info)
{
    struct sr_inode *inode = sr_inode_of(number);
    int result = 0;
    if (which & SETS_OWNER || !which)
        result = set_owner(inode, wanted, which);
    else if (which & FUSE_SET_ATTR_SIZE)
        result = set_size(inode, info ? sr_handle_of(info) : NULL, wanted->st_size);
    else if (which & SETS_TIMES)
        result = set_times(inode, wanted, which);
    else if (which & FUSE_SET_ATTR_MODE)
        result = set_mode(inode, wanted->st_mode);
    if (!(which & SETS_TIMES))
        forget_sample(inode);
    reply_with_status(request, inode, result, SR_FOR_TIMES);
}

/* The owner's bits decide for a file of the user's own that home has not seen yet. */
static int check_unsent(const struct sr_inode *inode, int rights)
{
    SR_LOCKED;
    const struct sr_spooled *file = inode->spooled;
    if (!inode->is_new && !(file && file->has_unsent_mode))
        return SR_NOT_SPOOLED;
    return (file->shown.st_mode >> 6 & rights) == (mode_t)rights ? 0 : -EACCES;
}

int sr_check_access(struct sr_inode *inode, int rights)
{
    int result = check_unsent(inode, rights);
    if (result != SR_NOT_SPOOLED || (result = sr_software_access(inode, rights)) != SR_NOT_CACHED)
        return result;
    return sr_inode_access(inode, rights);
}

static void check_access(fuse_req_t request, fuse_ino_t number, int rights)
{
    sr_reply_result(request, sr_check_access(sr_inode_of(number), rights));
}

static int open_for_statfs(struct sr_inode *inode)
{
    pthread_mutex_lock(&sr_homefs_lock);
    SR_INODE struct sr_inode *nearest = inode->is_new ? inode->parent : inode;
    nearest->references++;
    nearest->had_statfs = true;
    pthread_mutex_unlock(&sr_homefs_lock);
    return sr_inode_open(nearest, O_PATH);
}

static void describe_file_system(fuse_req_t request, fuse_ino_t number)
{
    struct statvfs status;
    SR_CLOSE int fd = open_for_statfs(sr_inode_of(number));
    int result = fd < 0 ? fd : sr_checked(fstatvfs(fd, &status));
    if (result < 0)
        sr_reply_result(request, result);
    else
        fuse_reply_statfs(request, &status);
}

/* Without a name it lists them. */
static void read_extended(fuse_req_t request, fuse_ino_t number, const char *name, size_t size)
{
    SR_FREE char *value = malloc(size + 1);
    SR_CLOSE int fd = value ? sr_reach(sr_inode_of(number)) : -ENOMEM;
    int length = fd < 0 ? fd
                 : name ? sr_checked(getxattr(sr_proc_path(fd).text, name, value, size))
                        : sr_checked(listxattr(sr_proc_path(fd).text, value, size));
    if (length < 0)
        sr_reply_result(request, length);
    else if (size == 0)
        fuse_reply_xattr(request, length);
    else
        fuse_reply_buf(request, value, length);
}

/* The kernel asks for capabilities before every write. On a nosuid mount they mean nothing. */
static void get_extended(fuse_req_t request, fuse_ino_t number, const char *name, size_t size)
{
    if (strcmp(name, "security.capability") == 0)
        sr_reply_result(request, -ENODATA);
    else
        read_extended(request, number, name, size);
}

static void list_extended(fuse_req_t request, fuse_ino_t number, size_t size)
{
    read_extended(request, number, NULL, size);
}

static void set_extended(fuse_req_t request, fuse_ino_t number, const char *name, const char *value,
                         size_t size, int flags)
{
    SR_CLOSE int fd = sr_reach_in_order(sr_inode_of(number));
    int result =
        fd < 0 ? fd : sr_checked(setxattr(sr_proc_path(fd).text, name, value, size, flags));
    forget_sample(sr_inode_of(number));
    sr_reply_result(request, result);
}

static void remove_extended(fuse_req_t request, fuse_ino_t number, const char *name)
{
    SR_CLOSE int fd = sr_reach_in_order(sr_inode_of(number));
    int result = fd < 0 ? fd : sr_checked(removexattr(sr_proc_path(fd).text, name));
    forget_sample(sr_inode_of(number));
    sr_reply_result(request, result);
}

void sr_add_attribute_operations(struct fuse_lowlevel_ops *table)
{
    table->getattr = get_status;
    table->setattr = set_status;
    table->access = check_access;
    table->statfs = describe_file_system;
    table->getxattr = get_extended;
    table->listxattr = list_extended;
    table->setxattr = set_extended;
    table->removexattr = remove_extended;
}
