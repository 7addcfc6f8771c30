/* Creates, opens and closes files, and decides which of them may use the spool. */
#include "node/homefs/backlog.h"
#include "node/homefs/locks.h"
#include "node/homefs/policy.h"
#include "node/homefs/shown.h"

/* In seconds. Most programs call fstat() on a file that they have just made. */
#define NEW_FILE_TIMEOUT 0.1

enum { FOR_EXEC = 0x20 }; /* the kernel's own flag */

/* On NFS, O_DIRECT is how a program asks for no cache. Elsewhere it would need aligned buffers. */
static int flags_at_home(int flags)
{
    return flags & (O_ACCMODE | O_APPEND | O_TRUNC | O_EXCL | O_SYNC | O_DSYNC | O_NOATIME |
                    (sr_home.is_nfs ? O_DIRECT : 0));
}

static bool may_keep_pages(struct sr_handle *handle)
{
    struct stat status;
    int64_t changed = handle->copy_ctime;
    if (handle->fd >= 0 && sr_stat_at_home(handle->fd, SR_AS_CACHED, &status) == 0 &&
        sr_is_settled(&status))
        changed = sr_to_nanoseconds(status.st_ctim);
    SR_LOCKED;
    struct sr_inode *inode = handle->inode;
    bool is_same = inode->cached_ctime == changed;
    inode->cached_ctime = sr_is_unsent(inode->spooled) ? 0 : changed;
    return is_same && inode->cached_ctime;
}

static void describe(struct sr_handle *handle, struct fuse_file_info *info)
{
    info->fh = (uintptr_t)handle;
    info->direct_io = sr_skips_page_cache(handle);
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 11)
    /* Any lock on it then lasts until its last close. */
    info->noflush = handle->copy_fd >= 0;
#endif
    info->keep_cache = may_keep_pages(handle);
}

static void release(struct sr_handle *handle)
{
    sr_cache_flush(handle, false);
    sr_locks_drop_handle(handle);
    sr_software_close(handle);
    sr_handle_close(handle);
}

/* An append needs only the file. A read needs the job's appends too, which the spool cannot serve.
 */
static int await_for_open(struct sr_inode *inode, int flags)
{
    SR_LOCKED;
    struct sr_spooled *file = inode->spooled;
    bool must_wait = file && (inode->is_new || file->has_unsent_mode ||
                              (sr_reads(flags) && file->append_fd >= 0));
    return must_wait ? sr_backlog_await_file(file) : 0;
}

static bool is_caching(void)
{
    SR_LOCKED;
    return sr_is_caching();
}

static int empty(struct sr_handle *handle)
{
    int result = sr_cache_empty(handle);
    if (result != SR_NOT_SPOOLED)
        return result;
    int fd = sr_handle_reach_in_order(handle);
    return fd < 0 ? fd : sr_checked(ftruncate(fd, 0));
}

static int open_at_home(struct sr_inode *inode, int flags, struct sr_handle **handle)
{
    bool rewrites = flags & O_TRUNC && flags & O_ACCMODE && !(flags & O_APPEND);
    bool defers = rewrites && is_caching();
    bool empties_now = flags & O_TRUNC && !defers;
    if (empties_now)
        sr_give_up_checksums(inode);
    int result = empties_now ? sr_prepare_change(inode) : await_for_open(inode, flags);
    int fd =
        result ?: sr_inode_open(inode, flags_at_home(flags) & ~(defers ? O_TRUNC : 0) & ~O_EXCL);
    if (fd < 0 || (result = sr_handle_open(inode, fd, flags, handle)) < 0)
        return fd < 0 ? fd : result;
    (*handle)->may_spool = rewrites;
    if (defers && (result = empty(*handle)) < 0)
        release(*handle);
    return result;
}

static void open_file(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    struct sr_inode *inode = sr_inode_of(number);
    struct sr_handle *handle = NULL;
    int result = (info->flags & FOR_EXEC ? sr_check_access(inode, X_OK) : 0)
                     ?: sr_cache_open(inode, info->flags, &handle);
    bool is_newer = false;
    if (result == SR_NOT_SPOOLED &&
        (result = sr_software_open(inode, info->flags, &handle, &is_newer)) == SR_NOT_CACHED)
        result = open_at_home(inode, info->flags, &handle);
    if (is_newer)
        fuse_lowlevel_notify_inval_inode(sr_session, number, -1, 0);
    if (result != 0) {
        sr_reply_result(request, result);
        return;
    }
    describe(handle, info);
    if (fuse_reply_open(request, info) != 0)
        release(handle);
}

/* Only a file that is surely new shows how home treats new files, and what its clock says. */
static int create_in(struct sr_inode *parent, int directory, const char *name, mode_t mode,
                     int flags, struct sr_caller caller)
{
    struct stat made;
    bool wants_sample = (flags & (O_TRUNC | O_APPEND)) == O_TRUNC && is_caching();
    int plain = flags_at_home(flags) | O_CREAT | O_NOFOLLOW;
    int first = plain | (wants_sample || caller.gid != sr_home.gid ? O_EXCL : 0);
    int64_t began = sr_wall_clock();
    umask(caller.umask);
    int fd = sr_checked(openat(directory, name, first, mode));
    if (fd >= 0 && first & O_EXCL && sr_stat_at_home(fd, SR_AS_CACHED, &made) == 0) {
        sr_home_set_clock(&made, began);
        sr_cache_learn(parent, mode, caller, &made);
        sr_give_callers_group(directory, name, caller);
    }
    if (fd == -EEXIST && first != plain)
        fd = sr_checked(openat(directory, name, plain, mode));
    if (!wants_sample || flags & O_EXCL) {
        SR_LOCKED;
        sr_news.answers++;
    }
    /* A link has come there since the kernel's lookup, and is the kernel's to follow. */
    return fd == -ELOOP ? -ESTALE : fd;
}

/* That a file has just been made is no news to its maker. */
static void note_own_file(struct sr_handle *handle)
{
    struct stat status;
    int result = sr_stat_at_home(handle->fd, SR_AS_CACHED, &status);
    SR_LOCKED;
    handle->inode->is_changed = true;
    if (result == 0 && status.st_size == 0)
        sr_shown_set_times(&status, status.st_mtim, status.st_ctim);
}

static int create_at_home(struct sr_inode *parent, const char *name, mode_t mode, int flags,
                          struct sr_caller caller, struct sr_handle **handle)
{
    SR_INODE struct sr_inode *inode = NULL;
    SR_CLOSE int directory = sr_reach_in_order(parent);
    SR_CLOSE int fd =
        directory < 0 ? directory : create_in(parent, directory, name, mode, flags, caller);
    int result = fd < 0 ? fd : sr_inode_get(parent, name, fd, &inode);
    if (result < 0 || (result = S_ISREG(inode->type) ? 0 : -ESTALE) < 0 ||
        (result = sr_handle_open(inode, sr_take_fd(&fd), flags, handle)) < 0)
        return result;
    (*handle)->may_spool = flags & (O_TRUNC | O_EXCL) && !(flags & O_APPEND);
    note_own_file(*handle);
    inode = NULL;
    return 0;
}

static void create_file(fuse_req_t request, fuse_ino_t number, const char *name, mode_t mode,
                        struct fuse_file_info *info)
{
    struct sr_inode *parent = sr_inode_of(number);
    struct sr_caller caller = sr_caller_of(request);
    struct sr_handle *handle = NULL;
    int result = sr_cache_create(parent, name, mode & ALLPERMS, info->flags, caller, &handle);
    bool is_spooled = result == 0;
    int flags = result == SR_CLAIMED ? (info->flags & ~O_EXCL) | O_TRUNC : info->flags;
    if (result > 0)
        result = create_at_home(parent, name, mode & ALLPERMS, flags, caller, &handle);
    if (result < 0) {
        sr_reply_result(request, result);
        return;
    }
    SR_INODE struct sr_inode *inode = handle->inode;
    struct fuse_entry_param entry = {.ino = sr_number_of(inode),
                                     .attr_timeout = is_spooled ? NEW_FILE_TIMEOUT : 0};
    describe(handle, info);
    if ((result = sr_view_stat(inode, SR_AS_CACHED, &entry.attr)) < 0)
        sr_reply_result(request, result);
    if (result == 0 && fuse_reply_create(request, &entry, info) == 0)
        inode = NULL;
    else
        release(handle);
}

/* Closing a copy of the descriptor has home's client do what it does for any close(). */
static int flush_at_home(struct sr_handle *handle)
{
    pthread_mutex_lock(&sr_homefs_lock);
    bool needs_flush = handle->needs_flush;
    pthread_mutex_unlock(&sr_homefs_lock);
    struct stat status;
    int result = needs_flush ? sr_checked(close(dup(handle->fd))) : 0;
    if (needs_flush && sr_stat_at_home(handle->fd, SR_AS_CACHED, &status) == 0)
        sr_home_advance_clock(&status);
    return result;
}

static void flush_file(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    struct sr_handle *handle = sr_handle_of(info);
    bool is_user = sr_caller_of(request).is_user;
    int spooled = sr_cache_flush(handle, is_user);
    int written = is_user ? flush_at_home(handle) : 0;
    int unlocked = sr_locks_drop_owner(sr_inode_of(number), info->lock_owner);
    sr_reply_result(request, spooled ?: written ?: unlocked);
}

static void release_file(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    struct sr_handle *handle = sr_handle_of(info);
    (void)number;
    if (handle->fd >= 0 || (handle->copy_fd >= 0 && handle->source_fd >= 0))
        sr_expect_wait();
    sr_reply_result(request, 0);
    release(handle);
}

void sr_add_open_operations(struct fuse_lowlevel_ops *table)
{
    table->open = open_file;
    table->create = create_file;
    table->flush = flush_file;
    table->release = release_file;
}
