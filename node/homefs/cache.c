/* Turns the job's calls into records in the spool. */
#include "node/homefs/cache.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/backlog.h"
#include "node/homefs/burst.h"
#include "node/homefs/loop.h"
#include "node/homefs/policy.h"
#include "node/homefs/renames.h"
#include "node/homefs/shown.h"
#include "node/homefs/stream.h"
#include "node/homefs/trees.h"

/* Beyond this, home itself must say whether a file may be so large. */
#define MOST_BYTES (INT64_C(1) << 40)

enum { BLOCK = 512, SYNCHRONOUS = O_SYNC | O_DSYNC | O_DIRECT };

static blksize_t block_size; /* of home's files; 0 until one has been made */

static struct sr_spooled *add_file(struct sr_inode *inode, struct sr_slot slot, const char *path)
{
    int number = path ? sr_spool_take_slot(&slot, path) : -ENOMEM;
    struct sr_spooled *file = number < 0 ? NULL : sr_queue_add_file(inode, number, &slot, path);
    if (number >= 0 && !file)
        sr_spool_free_slot(number);
    return file;
}

/* A user's own name may begin in the same way. */
static bool is_numbered(const char *name, const char *prefix, size_t digits)
{
    const char *rest = sr_after_prefix(name, prefix);
    return rest && strlen(rest) == digits && strspn(rest, "0123456789abcdef") == digits;
}

/* Empty for a file that has no name left. NFS and FUSE keep an open one under a name of their own.
 * This never waits for home. */
static char *path_at_home(const struct sr_inode *inode, int fd)
{
    static const char deleted[] = " (deleted)";
    struct stat status;
    SR_FREE char *path = sr_path_of(fd);
    if (!path || sr_home.is_coherent || sr_stat_at_home(fd, SR_AS_CACHED, &status) < 0)
        return SR_TAKE(path);
    const char *name = sr_path_name(path);
    char *end = path + MAX(strlen(path), strlen(deleted)) - strlen(deleted);
    bool is_hidden = is_numbered(name, ".nfs", 24) || is_numbered(name, ".fuse_hidden", 16);
    if (status.st_nlink <= is_hidden)
        return strdup("");
    if (!is_hidden && (!sr_equal(end, deleted) || sr_equal(name, inode->name)))
        return SR_TAKE(path);
    if (!is_hidden)
        *end = '\0';
    return inode->link_path ? strdup(inode->link_path) : SR_TAKE(path);
}

static struct stat status_after(struct stat status, const struct sr_file_change *change)
{
    status.st_ctim = sr_to_timespec(sr_home_now());
    if (change->kind == SR_RENAME)
        return status;
    if (change->kind == SR_SET_MODE)
        status.st_mode = S_IFREG | (mode_t)change->offset;
    else if (change->kind == SR_SET_TIMES)
        status.st_atim = sr_to_timespec(change->offset);
    status.st_mtim = change->kind == SR_SET_TIMES  ? sr_to_timespec(change->modified)
                     : change->kind == SR_SET_MODE ? status.st_mtim
                                                   : status.st_ctim;
    if (change->kind == SR_REWRITE || change->kind == SR_RESIZE)
        status.st_size = change->size;
    else if (change->kind == SR_WRITE)
        status.st_size = MAX(status.st_size, change->offset + change->length);
    else if (change->kind == SR_APPEND)
        status.st_size += change->length;
    status.st_blocks =
        MIN(howmany(status.st_size, BLOCK), status.st_blocks + howmany(change->length, BLOCK));
    return status;
}

/* A close has nothing that a full disk could lose, and the backlog needs it even then. */
static int log_change(struct sr_spooled *file, struct sr_file_change change, const char *data,
                      uint64_t data_hash)
{
    struct stat after = change.kind == SR_CLOSED ? file->shown : status_after(file->shown, &change);
    struct sr_record record = {0, file->slot_number, file->serial, change};
    record.change.size = after.st_size;
    record.change.modified = sr_to_nanoseconds(after.st_mtim);
    if (sr_spool_add(&record, data, data_hash) < 0)
        return change.kind == SR_CLOSED ? sr_backlog_await_file(file) : SR_NOT_SPOOLED;
    file->shown = after;
    file->has_changed = change.kind != SR_CLOSED && change.kind != SR_RENAME;
    file->has_unsent_mode |= change.kind == SR_SET_MODE;
    file->has_unsent_atime |= change.kind == SR_SET_TIMES;
    file->inode->cached_ctime = 0;
    if (change.kind == SR_REWRITE || change.kind == SR_APPEND)
        file->inode->lacks_checksums = change.kind == SR_APPEND;
    return sr_backlog_add(file, &record.change);
}

static int log_plain(struct sr_spooled *file, enum sr_change_kind kind)
{
    return log_change(file, (struct sr_file_change){.kind = kind}, NULL, 0);
}

void sr_cache_learn(struct sr_inode *parent, mode_t mode, struct sr_caller caller,
                    const struct stat *made)
{
    SR_LOCKED;
    if (mode > ACCESSPERMS || made->st_uid != sr_home.uid || made->st_dev != sr_home.device ||
        caller.gid != sr_home.gid ||
        (!parent->sample && !(parent->sample = malloc(sizeof(*parent->sample)))))
        return;
    *parent->sample = (struct sr_sample){mode, caller.umask, made->st_mode, .gid = made->st_gid};
    block_size = made->st_blksize;
}

static bool can_foresee(const struct sr_inode *parent, mode_t mode, struct sr_caller caller)
{
    const struct sr_sample *sample = parent->sample;
    return sr_is_caching() && sample && sample->asked_mode == mode &&
           sample->umask == caller.umask && caller.gid == sr_home.gid;
}

/* For a claim, home itself is about to check the rest. */
static char *path_to_create_in(struct sr_inode *parent, bool is_claim)
{
    struct stat status;
    SR_CLOSE int directory = is_claim ? sr_inode_open_as_is(parent) : sr_inode_open(parent, O_PATH);
    if (directory < 0 ||
        (!is_claim && faccessat(AT_FDCWD, sr_proc_path(directory).text, W_OK | X_OK, 0) < 0))
        return NULL;
    SR_FREE char *path = sr_path_of(directory);
    bool is_there = sr_stat_at_home(directory, SR_AS_CACHED, &status) == 0 && status.st_nlink > 0 &&
                    status.st_dev == sr_home.device;
    return is_there ? SR_TAKE(path) : NULL;
}

/* Gives up the lock, unless the job has just made another file there. */
static char *find_path(struct sr_inode *parent, const char *name, bool is_claim)
{
    const char *directory = sr_burst_path(parent);
    if (directory)
        return sr_path_join(directory, name);
    uint64_t answers = sr_news.answers;
    pthread_mutex_unlock(&sr_homefs_lock);
    SR_FREE char *path = path_to_create_in(parent, is_claim);
    pthread_mutex_lock(&sr_homefs_lock);
    if (path && !is_claim)
        sr_burst_note_path(parent, path, answers);
    return path ? sr_path_join(path, name) : NULL;
}

/* `made` has what home has made of the file, or will. */
static int add_new(struct sr_inode *parent, const char *path, struct sr_slot slot, struct stat made,
                   int flags, struct sr_handle **handle)
{
    struct sr_inode *inode = sr_inode_add_new(parent, sr_path_name(path));
    slot.locks_appends = true;
    struct sr_spooled *file = inode ? add_file(inode, slot, path) : NULL;
    int result = SR_NOT_SPOOLED;
    if (file) {
        inode->id.number = made.st_ino ?: inode->id.number;
        file->shown = (struct stat){.st_dev = sr_home.device,
                                    .st_ino = inode->id.number,
                                    .st_mode = made.st_mode,
                                    .st_nlink = 1,
                                    .st_uid = sr_home.uid,
                                    .st_gid = made.st_gid,
                                    .st_blksize = block_size,
                                    .st_atim = sr_to_timespec(sr_home_now())};
        if ((result = log_plain(file, SR_REWRITE)) == 0 &&
            !(*handle = sr_handle_open_spooled(file, flags)))
            result = -ENOMEM;
        sr_queue_let_go(file);
    }
    if (result != 0)
        sr_inode_drop(inode, 1);
    else
        (*handle)->may_spool = true;
    return result;
}

static int create_later(struct sr_inode *parent, const char *name, mode_t mode, int flags,
                        struct sr_caller caller, struct sr_handle **handle)
{
    SR_FREE char *path = can_foresee(parent, mode, caller) ? find_path(parent, name, false) : NULL;
    int result = path ? sr_backlog_await_room(0, false) : SR_NOT_SPOOLED;
    if (result != 0 || !can_foresee(parent, mode, caller))
        return result ?: SR_NOT_SPOOLED;
    const struct sr_sample *sample = parent->sample;
    return add_new(parent, path, (struct sr_slot){.mode = mode, .umask = caller.umask},
                   (struct stat){.st_mode = sample->mode, .st_gid = sample->gid}, flags, handle);
}

/* The receiver must be able to open the file again for its contents. */
static bool may_claim(mode_t mode, struct sr_caller caller)
{
    return sr_is_caching() && sr_stream_is_ready() && sr_burst_is_on() && block_size &&
           mode <= ACCESSPERMS && mode & ~caller.umask & S_IWUSR && caller.gid == sr_home.gid;
}

/* Home decides, through the stream. From then on the file is like any new one in the spool. */
static int claim(struct sr_inode *parent, const char *name, mode_t mode, int flags,
                 struct sr_caller caller, struct sr_handle **handle)
{
    if (!may_claim(mode, caller))
        return SR_NOT_SPOOLED;
    pthread_mutex_unlock(&sr_homefs_lock);
    sr_await_releases();
    pthread_mutex_lock(&sr_homefs_lock);
    SR_FREE char *path = find_path(parent, name, true);
    struct sr_claim wish = {parent, path, mode, .umask = caller.umask};
    int result = path ? sr_backlog_await_room(0, false) : SR_NOT_SPOOLED;
    if (result == 0 && !sr_stream_can_claim() && (result = sr_backlog_await_events()) == 0)
        sr_run_await_end();
    if (result != 0 || sr_caller_is_gone() || !sr_stream_can_claim() ||
        (result = sr_stream_claim(&wish)) != 0)
        return result ?: SR_NOT_SPOOLED;
    const struct sr_slot slot = {.mode = mode,
                                 .umask = caller.umask,
                                 .is_at_home = true,
                                 .inode = wish.made.st_ino,
                                 .modified = sr_to_nanoseconds(wish.made.st_mtim)};
    result = add_new(parent, path, slot, wish.made, flags, handle);
    return result == SR_NOT_SPOOLED ? SR_CLAIMED : result;
}

int sr_cache_create(struct sr_inode *parent, const char *name, mode_t mode, int flags,
                    struct sr_caller caller, struct sr_handle **handle)
{
    SR_LOCKED;
    parent->is_changed = true;
    bool is_long_burst = sr_burst_note_making(parent, name);
    if (flags & (O_APPEND | SYNCHRONOUS) || !(flags & (O_TRUNC | O_EXCL)))
        return SR_NOT_SPOOLED;
    if (sr_is_caching() && is_long_burst)
        sr_stream_ask();
    return flags & O_EXCL ? claim(parent, name, mode, flags, caller, handle)
                          : create_later(parent, name, mode, flags, caller, handle);
}

static bool owner_may(const struct stat *status, int flags)
{
    mode_t needed = (sr_reads(flags) ? S_IRUSR : 0) | (flags & O_ACCMODE ? S_IWUSR : 0);
    return (status->st_mode & needed) == needed;
}

int sr_cache_open(struct sr_inode *inode, int flags, struct sr_handle **handle)
{
    SR_LOCKED;
    bool empties = flags & O_TRUNC && flags & O_ACCMODE;
    inode->is_changed |= !!(flags & (O_ACCMODE | O_TRUNC));
    int result = empties && sr_is_unsent(inode->spooled) ? sr_backlog_await_room(0, false) : 0;
    struct sr_spooled *file = inode->spooled;
    if (result != 0 || !sr_is_unsent(file) || flags & (O_APPEND | SYNCHRONOUS) ||
        file->is_bypassed || !owner_may(&file->shown, flags))
        return result ?: SR_NOT_SPOOLED;
    bool is_ours = inode->is_new || (file->fd >= 0 && file->shown.st_uid == sr_home.uid);
    if (empties ? !is_ours || !sr_is_caching() : !inode->is_new || flags & (O_ACCMODE | O_TRUNC))
        return SR_NOT_SPOOLED;
    if (empties && (result = log_plain(file, SR_REWRITE)) != 0)
        return result;
    if (!(*handle = sr_handle_open_spooled(file, flags)))
        return -ENOMEM;
    (*handle)->may_spool = empties;
    return 0;
}

static bool may_spool(const struct sr_handle *handle, bool appends, bool is_user)
{
    const struct sr_spooled *file = handle->inode->spooled;
    dev_t device = handle->inode->id.device;
    if ((appends ? !sr_trees_have_device(device) : device != sr_home.device) ||
        handle->flags & SYNCHRONOUS || appends != !!(handle->flags & O_APPEND))
        return false;
    if (appends)
        return !is_user || sr_spools_appends();
    /* A sender's fsync() would take from close() the error of a write that went straight home. */
    return handle->may_spool && !handle->needs_flush && sr_is_caching() &&
           !(file && file->is_bypassed);
}

/* They may no longer hold if somebody else has changed the file since the last batch. */
static void check_checksums(struct sr_spooled *file, const struct stat *at_home)
{
    struct sr_slot *slot = &file->slot;
    bool has_changed =
        at_home->st_size != slot->size || sr_to_nanoseconds(at_home->st_mtim) != slot->modified;
    if (has_changed && !file->has_direct_change && slot->checksums.extents->to)
        file->inode->lacks_checksums = true;
    if (file->inode->lacks_checksums || at_home->st_size == 0)
        slot->checksums = (struct sr_checksums){0};
    file->inode->lacks_checksums &= at_home->st_size > 0;
    file->has_direct_change = false;
}

/* A file whose changes are all at home starts again from what home has. */
static struct sr_spooled *file_for(struct sr_handle *handle, const struct stat *at_home,
                                   const char *path)
{
    struct sr_spooled *file = handle->inode->spooled;
    const struct sr_slot slot = {.mode = at_home->st_mode & ACCESSPERMS,
                                 .is_at_home = true,
                                 .locks_appends = !(handle->flags & O_TRUNC),
                                 .inode = at_home->st_ino};
    if (!file && !(file = add_file(handle->inode, slot, path)))
        return NULL;
    sr_handle_attach(handle, file);
    if (!sr_is_unsent(file) && at_home->st_ino) {
        file->shown = *at_home;
        sr_shown_apply(&file->shown);
        check_checksums(file, at_home);
        file->slot.size = at_home->st_size;
        file->slot.modified = sr_to_nanoseconds(at_home->st_mtim);
        sr_spool_save_slot(file->slot_number, &file->slot);
    }
    int *fd = handle->flags & O_APPEND ? &file->append_fd : &file->fd;
    if (*fd < 0 && handle->fd >= 0 && (*fd = dup(handle->fd)) < 0)
        return NULL;
    return file;
}

/* Gives up the lock meanwhile. A batch that ends just then makes the answer old. */
static int look_at_home(const struct sr_handle *handle, struct stat *status, char **path)
{
    for (uint64_t seen = UINT64_MAX; !sr_is_unsent(handle->inode->spooled);) {
        if (seen == handle->inode->batches)
            break;
        seen = handle->inode->batches;
        int fd = handle->fd >= 0 ? handle->fd : handle->spooled->fd;
        bool needs_path = !handle->spooled && !*path;
        pthread_mutex_unlock(&sr_homefs_lock);
        int result = sr_stat_at_home(fd, SR_AS_CACHED, status);
        pthread_mutex_lock(&sr_homefs_lock);
        if (needs_path)
            *path = path_at_home(handle->inode, fd);
        if (result < 0)
            return result;
    }
    return 0;
}

static int spool(struct sr_handle *handle, struct sr_file_change change, const char *data,
                 bool is_user)
{
    struct stat status = {0};
    bool appends = change.kind == SR_APPEND;
    SR_FREE char *path = NULL;
    uint64_t hash = change.length ? sr_spool_hash(data, change.length) : 0;
    SR_LOCKED;
    if (!may_spool(handle, appends, is_user) || change.offset + change.size > MOST_BYTES)
        return SR_NOT_SPOOLED;
    int result = (is_user ? sr_backlog_await_room(change.length, appends) : 0)
                     ?: look_at_home(handle, &status, &path);
    if (result != 0 || !may_spool(handle, appends, is_user))
        return result ?: SR_NOT_SPOOLED;
    /* Only the owner can give a file the time at which the job wrote it. And only home knows which
     * set-id bits a write clears. */
    if (status.st_ino &&
        ((!appends && status.st_uid != sr_home.uid) || status.st_mode & (S_ISUID | S_ISGID)))
        return SR_NOT_SPOOLED;
    struct sr_spooled *file = file_for(handle, &status, path);
    if (file && file->is_gone)
        return -ESTALE;
    bool needs_checksums = change.kind == SR_WRITE || change.kind == SR_RESIZE;
    if (!file || (needs_checksums && handle->inode->lacks_checksums))
        return SR_NOT_SPOOLED;
    return log_change(file, change, data, hash);
}

int sr_cache_empty(struct sr_handle *handle)
{
    return spool(handle, (struct sr_file_change){.kind = SR_REWRITE}, NULL, true);
}

int sr_cache_write(struct sr_handle *handle, const char *data, size_t length, off_t offset,
                   bool appends, struct sr_caller caller)
{
    const struct sr_file_change change = {
        .kind = appends ? SR_APPEND : SR_WRITE, .length = length, .offset = appends ? 0 : offset};
    return spool(handle, change, data, caller.is_user);
}

int sr_cache_resize(struct sr_handle *handle, off_t size)
{
    return spool(handle, (struct sr_file_change){.kind = SR_RESIZE, .size = size}, NULL, true);
}

/* Only for a file that is on its way anyway, as with tar and cp -p. */
static int set_attribute(struct sr_inode *inode, struct sr_file_change change)
{
    struct sr_spooled *file = inode->spooled;
    if (!sr_is_caching() || !sr_is_unsent(file) || file->shown.st_uid != sr_home.uid ||
        (!inode->is_new && file->fd < 0))
        return SR_NOT_SPOOLED;
    return log_change(file, change, NULL, 0) ?: log_plain(file, SR_CLOSED);
}

int sr_cache_set_mode(struct sr_inode *inode, mode_t mode)
{
    SR_LOCKED;
    if (mode & (S_ISUID | S_ISGID | S_ISVTX))
        return SR_NOT_SPOOLED;
    return set_attribute(
        inode, (struct sr_file_change){.kind = SR_SET_MODE, .offset = mode & ACCESSPERMS});
}

static int64_t resolve(struct timespec wanted, struct timespec present)
{
    return wanted.tv_nsec == UTIME_NOW
               ? sr_home_now()
               : sr_to_nanoseconds(wanted.tv_nsec == UTIME_OMIT ? present : wanted);
}

int sr_cache_set_times(struct sr_inode *inode, const struct timespec times[2])
{
    SR_LOCKED;
    /* Home may store a time outside these years as another. */
    for (int i = 0; i < 2; i++)
        if (!inode->spooled || times[i].tv_sec < 0 || times[i].tv_sec > INT32_MAX)
            return SR_NOT_SPOOLED;
    const struct stat *shown = &inode->spooled->shown;
    return set_attribute(inode,
                         (struct sr_file_change){.kind = SR_SET_TIMES,
                                                 .offset = resolve(times[0], shown->st_atim),
                                                 .modified = resolve(times[1], shown->st_mtim)});
}

/* A file that has been sent already needs its close only for the mtime, and only if nobody has
 * changed it since. */
static bool needs_close(const struct sr_handle *handle)
{
    const struct sr_spooled *file = handle->spooled;
    struct stat status = {0};
    SR_FREE char *unused = NULL;
    if (!file->has_changed || look_at_home(handle, &status, &unused) < 0)
        return false;
    return file->has_changed &&
           (sr_is_unsent(file) || (status.st_size == file->shown.st_size &&
                                   sr_to_nanoseconds(status.st_mtim) == file->slot.modified));
}

int sr_cache_flush(struct sr_handle *handle, bool may_wait)
{
    SR_LOCKED;
    struct sr_spooled *file = handle->spooled;
    if (!file || !(handle->flags & O_ACCMODE))
        return 0;
    if (file->is_gone)
        return -ESTALE;
    int result = needs_close(handle) ? log_plain(file, SR_CLOSED) : 0;
    return result < 0 || !may_wait || sr_is_caching() ? result : sr_backlog_await_file(file);
}

int sr_cache_rename(struct sr_inode *inode, const char *name, const char *new_name,
                    const struct sr_inode *replaced)
{
    struct sr_rename rename = {0};
    const size_t length = offsetof(struct sr_rename, name) + strlen(new_name);
    SR_LOCKED;
    struct sr_spooled *file = inode->spooled;
    if (!sr_is_caching() || !sr_is_unsent(file) || file->handles || file->has_changed ||
        file->error || file->append_fd >= 0 || file->shown.st_nlink != 1 ||
        file->shown.st_uid != sr_home.uid || !sr_equal(sr_path_name(file->path), name) ||
        length >= sizeof(rename) || sr_caller_is_gone() || !sr_renames_add(file, name, new_name))
        return SR_NOT_SPOOLED;
    const struct sr_file_change change = {
        .kind = SR_RENAME, .length = length, .offset = sr_home_now()};
    rename.replaced = replaced ? replaced->id.number : 0;
    snprintf(rename.name, sizeof(rename.name), "%s", new_name);
    int result = log_change(file, change, (const char *)&rename, sr_spool_hash(&rename, length));
    if (result != 0)
        sr_renames_remove(file);
    return result;
}

void sr_cache_update_paths(void)
{
    struct sr_spooled *file;
    SR_LOCKED;
    TAILQ_FOREACH (file, &sr_queue.files, all) {
        const struct sr_inode *inode = file->inode;
        int fd = !inode ? -1 : inode->is_new ? inode->parent->fd : inode->fd;
        SR_FREE char *found = fd < 0 ? NULL : path_at_home(inode, fd);
        SR_FREE char *path =
            found && inode->is_new ? sr_path_join(found, inode->name) : SR_TAKE(found);
        if (path && (!inode->is_new || *found) && !sr_equal(path, file->path) &&
            sr_spool_save_path(file->slot_number, path) == 0) {
            free(file->path);
            file->path = SR_TAKE(path);
        }
    }
}
