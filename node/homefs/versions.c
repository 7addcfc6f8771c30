/* Opens a batch's file at home, and looks for changes that somebody made there while the batch was
 * on its way. The later version gets the name, as on a shared home, and the other a second name. */
#include "node/homefs/versions.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/attempt.h"
#include "node/homefs/checksums.h"
#include "node/homefs/contents.h"
#include "node/homefs/queue.h"
#include "node/stage/plan.h"

enum { MOST_SECOND_NAMES = 1000, COPY_BYTES = 8 << 20 };
enum { FOR_SENDING = O_WRONLY | O_NOFOLLOW | O_NONBLOCK };

static bool rewrites(const struct sr_batch *batch)
{
    return batch->changes[batch->first].kind == SR_REWRITE;
}

static bool is_new(const struct sr_spooled *file)
{
    return file->inode && file->inode->is_new;
}

static int make_directory_again(const char *path)
{
    struct sr_error ignored;
    umask(077);
    if (sr_make_directories(path, 0700, &ignored) < 0)
        return -errno;
    sr_homefs_notice("\"%s\" was deleted while the job ran, and has been made again", path);
    return sr_checked(open(path, O_PATH | O_DIRECTORY));
}

static int create_in(int directory, const char *name, int flags, const struct sr_slot *slot)
{
    umask(slot->umask);
    return sr_checked(openat(directory, name, O_CREAT | O_NOFOLLOW | flags, slot->mode));
}

/* A new file's directory is followed if somebody renames it. */
static int create_beside(const struct sr_batch *batch, const char *name, int flags)
{
    const struct sr_spooled *file = batch->file;
    SR_FREE char *path = sr_path_parent(batch->path);
    if (!path)
        return -ENOMEM;
    SR_CLOSE int directory = is_new(file) ? sr_inode_open(file->inode->parent, O_PATH)
                                          : sr_checked(open(path, O_PATH | O_DIRECTORY));
    int fd = directory < 0 ? directory : create_in(directory, name, flags, &file->slot);
    if (fd != -ENOENT && fd != -ESTALE)
        return fd;
    SR_CLOSE int again = sr_checked(open(path, O_PATH | O_DIRECTORY));
    if (again == -ENOENT)
        again = make_directory_again(path);
    return again < 0 ? again : create_in(again, name, flags, &file->slot);
}

/* NAME.sregion-JOB-SUFFIX, with a number added if that is taken. */
static int create_second(const struct sr_batch *batch, const char *suffix, char **path)
{
    const char *name = sr_path_name(batch->path);
    int fd = -EEXIST;
    for (int n = 1; fd == -EEXIST && n <= MOST_SECOND_NAMES; n++) {
        SR_FREE char *end = n == 1 ? sr_format(".sregion-%s-%s", sr_home.job, suffix)
                                   : sr_format(".sregion-%s-%s-%d", sr_home.job, suffix, n);
        int kept = end ? (int)(name - batch->path + MIN(strlen(name), NAME_MAX - strlen(end))) : 0;
        free(*path);
        if (!(*path = end ? sr_format("%.*s%s", kept, batch->path, end) : NULL))
            return -ENOMEM;
        fd = create_beside(batch, sr_path_name(*path), O_WRONLY | O_EXCL);
    }
    return fd;
}

int sr_take_second_name(const struct sr_batch *batch, char **path)
{
    SR_CLOSE int fd = create_second(batch, sr_home.node, path);
    return MIN(fd, 0);
}

/* Takes over `fd` as the batch's file. */
static int use_file(struct sr_batch *batch, int fd)
{
    struct sr_spooled *file = batch->file;
    struct stat status;
    SR_CLOSE int former = fd;
    int result = sr_stat_at_home(fd, SR_AS_CACHED, &status);
    if (result == 0 && is_new(file))
        result = sr_inode_bind(file->inode, fd);
    if (result < 0)
        return result;
    SR_LOCKED;
    int *own = batch->appends ? &file->append_fd : &file->fd;
    former = *own;
    batch->fd = *own = fd;
    file->slot.is_at_home = true;
    file->slot.inode = status.st_ino;
    return 0;
}

/* From here on the job sees home's version under the name, unless it still has ours open. */
static void detach(struct sr_batch *batch, const char *path)
{
    struct sr_spooled *file = batch->file;
    SR_CLOSE int held = -1;
    SR_LOCKED;
    char *copy = strdup(path);
    if (copy) {
        free(file->path);
        file->path = copy;
    }
    sr_spool_save_path(file->slot_number, path);
    if (!file->inode || file->handles)
        return;
    file->inode->cached_ctime = 0;
    held = sr_queue_detach(file);
}

static int set_ours_aside(struct sr_batch *batch, const char *why)
{
    SR_FREE char *path = NULL;
    bool is_whole = rewrites(batch);
    SR_FREE char *suffix = sr_format("%s%s", sr_home.node, is_whole ? "" : ".partial");
    int fd = suffix ? create_second(batch, suffix, &path) : -ENOMEM;
    if (fd < 0)
        return fd;
    detach(batch, path);
    sr_homefs_notice(SR_CONFLICT "\"%s\" %s; %s from %s is \"%s\"", batch->path, why,
                     is_whole ? "the version" : "the part that was still to come", sr_home.node,
                     sr_path_name(path));
    batch->must_empty = false;
    batch->file->slot.begun_length = 0;
    batch->file->slot.size = 0;
    return use_file(batch, fd);
}

static int copy_all(int to, int from)
{
    ssize_t copied;
    while ((copied = sendfile(to, from, NULL, COPY_BYTES)) > 0)
        sr_status->progress++;
    return sr_checked(copied < 0 ? copied : fsync(to));
}

static int set_theirs_aside(struct sr_batch *batch, const struct stat *theirs)
{
    SR_FREE char *path = NULL;
    SR_CLOSE int from = sr_reopen_despite_mode(batch->fd, O_RDONLY);
    SR_CLOSE int to = from < 0 ? from : create_second(batch, "previous", &path);
    if (to < 0)
        return to;
    fchmod(to, theirs->st_mode & ACCESSPERMS);
    int result = copy_all(to, from);
    if (result < 0) {
        unlink(path);
        return result;
    }
    sr_homefs_notice(SR_CONFLICT "\"%s\" changed at home while the job wrote it; that version "
                                 "is now \"%s\"",
                     batch->path, sr_path_name(path));
    /* Another try must not copy it again. */
    batch->file->slot.size = theirs->st_size;
    batch->file->slot.modified = sr_to_nanoseconds(theirs->st_mtim);
    return 0;
}

static bool is_as_we_left_it(const struct sr_slot *slot, const struct stat *status)
{
    return status->st_size == slot->size && sr_to_nanoseconds(status->st_mtim) == slot->modified;
}

/* What the job has done with the file since the batch's rewrite, also after the batch. */
struct outlook {
    bool is_open;
    bool has_contents;
    int64_t modified;
};

static struct outlook outlook_of(const struct sr_batch *batch)
{
    const struct sr_spooled *file = batch->file;
    SR_LOCKED;
    const struct sr_file_change *end = file->changes.items + file->changes.count;
    const struct sr_file_change *change = file->changes.items + file->first_unsent + batch->first;
    while (change < end && change->kind != SR_WRITE && (change->kind != SR_RESIZE || !change->size))
        change++;
    return (struct outlook){file->handles > 0, change < end, end[-1].modified};
}

/* NFS keeps the pages of a file that is open for writing, whatever the server has by now. */
static void forget_pages(const struct sr_batch *batch)
{
    posix_fadvise(batch->fd, 0, 0, POSIX_FADV_DONTNEED);
}

static int judge_rewrite(struct sr_batch *batch, const struct stat *status)
{
    int64_t changed = sr_to_nanoseconds(status->st_ctim);
    batch->must_empty = status->st_size > 0;
    if (!batch->must_empty || !*batch->path || is_as_we_left_it(&batch->file->slot, status) ||
        changed < batch->changes[batch->first].modified)
        return 0;
    forget_pages(batch);
    /* Files that came after it may show already, so it is not emptied even for a moment. */
    if (sr_holds_only_ours(batch, 0, status->st_size)) {
        batch->must_empty = false;
        return 0;
    }
    if (sr_is_from_lost_run(batch, status->st_size))
        return 0;
    int is_ours = sr_is_from_attempt(batch, status);
    if (is_ours != 0)
        return MIN(is_ours, 0);
    struct outlook ours = outlook_of(batch);
    /* On a shared home, their write would have followed our emptying of it. */
    if (!ours.has_contents && !ours.is_open) {
        /* But this may be a part of our own earlier version. */
        if (sr_has_unfinished_attempt(batch) && batch->file->slot.begun_length > 0)
            return set_theirs_aside(batch, status);
        batch->must_empty = false;
        return 0;
    }
    return ours.is_open || ours.modified > changed ? set_theirs_aside(batch, status)
                                                   : set_ours_aside(batch, "changed at home");
}

/* For a batch that goes on with a file that is not as we left it. `may_share` lets another have
 * written beyond the job's part. */
static int is_still_ours(const struct sr_batch *batch, const struct stat *status, bool may_share)
{
    int64_t sent = batch->file->slot.size;
    forget_pages(batch);
    if (!sr_has_unfinished_attempt(batch) && (may_share || status->st_size <= sent))
        return status->st_size < sent ? 0 : sr_checksums_match(batch, status, INT64_MAX);
    int matches = sr_checksums_match(batch, status, sent);
    if (matches <= 0)
        return matches;
    if (status->st_size >= sent && sr_holds_only_ours(batch, sent, status->st_size))
        return 1;
    return sr_is_from_attempt(batch, status);
}

/* Also of a later batch, for which the file would be as this one leaves it. */
static struct sr_file_change next_of_contents(const struct sr_spooled *file)
{
    SR_LOCKED;
    for (size_t i = file->first_unsent; i < file->changes.count; i++) {
        const struct sr_file_change *change = &file->changes.items[i];
        if (change->kind == SR_WRITE || change->kind == SR_RESIZE)
            return *change;
        if (change->kind == SR_REWRITE || change->kind == SR_APPEND)
            break;
    }
    return (struct sr_file_change){0};
}

/* The rest of a file that the job has closed must not land in another that has been written since.
 * Jobs that write in place, to different parts of one file, are left to it. */
static int judge_rest(struct sr_batch *batch)
{
    const struct sr_slot *slot = &batch->file->slot;
    const struct sr_file_change first = next_of_contents(batch->file);
    struct stat status;
    if (!*batch->path || !first.kind || outlook_of(batch).is_open)
        return 0;
    /* A small file that has just been created is not worth a round trip more. */
    bool is_recent = !slot->is_sending && slot->size == 0 && batch->bytes < SR_MAX_WRITE &&
                     sr_home_now() - slot->active < SR_OWN_WRITE_NANOSECONDS / 2;
    int result = sr_stat_at_home(batch->fd, is_recent ? SR_AS_CACHED : SR_FROM_SERVER, &status);
    if (result < 0 || is_as_we_left_it(slot, &status) ||
        sr_to_nanoseconds(status.st_ctim) <= outlook_of(batch).modified)
        return result;
    bool grows = first.kind == SR_WRITE && first.offset == slot->size;
    int is_ours = is_still_ours(batch, &status, !grows);
    return is_ours != 0 ? MIN(is_ours, 0) : set_ours_aside(batch, "changed at home");
}

static int check_open_file(struct sr_batch *batch)
{
    struct stat status;
    if (!rewrites(batch))
        return judge_rest(batch);
    struct outlook ours = outlook_of(batch);
    int result = sr_stat_at_home(batch->fd, SR_FROM_SERVER, &status);
    bool is_removed = result == -ESTALE || (result == 0 && status.st_nlink == 0);
    if (is_removed && *batch->path && ours.has_contents && !ours.is_open)
        return set_ours_aside(batch, "was removed or replaced at home");
    return result ?: judge_rewrite(batch, &status);
}

static bool is_taken(int error)
{
    return error == -EISDIR || error == -ELOOP || error == -ENXIO || error == -ETXTBSY;
}

/* With O_RDWR an NFS server would grant a delegation, and want it back before the mtime is set. */
static int create(struct sr_batch *batch)
{
    struct stat status;
    int64_t began = sr_wall_clock();
    int fd = create_beside(batch, sr_path_name(batch->path), O_WRONLY | O_NONBLOCK);
    /* This makes the file count as just changed, so one that is not the job's own is kept. */
    if (fd == -EACCES && (!batch->file->inode || batch->file->may_be_at_home))
        fd = sr_open_despite_mode(batch->path, FOR_SENDING, NULL);
    int result = fd < 0 ? fd : sr_stat_at_home(fd, SR_AS_CACHED, &status);
    if (result == 0 && S_ISREG(status.st_mode)) {
        if (status.st_size == 0 && sr_to_nanoseconds(status.st_ctim) >= sr_home_now())
            sr_home_set_clock(&status, began);
        return use_file(batch, fd) ?: judge_rewrite(batch, &status);
    }
    sr_closep(&fd);
    return result == 0 || is_taken(result) || result == -EACCES || result == -ENOENT
               ? set_ours_aside(batch, "is taken at home")
               : result;
}

/* NFS may not know yet of a file that the stream has made. */
static int open_made(const struct sr_batch *batch, enum sr_freshness freshness, struct stat *status)
{
    bool is_known = is_new(batch->file);
    SR_FREE char *parent = sr_path_parent(batch->path);
    if (!parent)
        return -ENOMEM;
    SR_CLOSE int directory = is_known ? sr_inode_open(batch->file->inode->parent, O_PATH)
                                      : sr_checked(open(parent, O_PATH | O_DIRECTORY));
    if (directory < 0)
        return directory;
    if (!is_known)
        sr_stat_at_home(directory, SR_FROM_SERVER, status);
    SR_FREE char *path = sr_path_join(sr_proc_path(directory).text, sr_path_name(batch->path));
    if (!path)
        return -ENOMEM;
    struct timespec changed = {0};
    SR_CLOSE int fd =
        sr_open_despite_mode(path, FOR_SENDING | (batch->appends ? O_APPEND : 0), &changed);
    int result = fd < 0 ? fd : sr_stat_at_home(fd, freshness, status);
    if (changed.tv_sec)
        status->st_ctim = changed;
    return result ?: sr_take_fd(&fd);
}

/* Home may give a removed file's number to the next. */
static bool is_anothers_claim(const struct sr_spooled *file, const struct stat *status)
{
    return is_new(file) && !file->may_be_at_home && !file->slot.is_sending &&
           status->st_size == 0 && sr_to_nanoseconds(status->st_mtim) != file->slot.modified;
}

int sr_open_delivered(struct sr_batch *batch)
{
    struct stat status;
    SR_CLOSE int fd = open_made(batch, SR_AS_CACHED, &status);
    if (fd < 0 || status.st_ino != batch->file->slot.inode)
        return fd < 0 ? fd : -ESTALE;
    return use_file(batch, sr_take_fd(&fd));
}

/* After a claim, or the daemon's death. Any time may have passed, and the job may have run again
 * elsewhere. */
static int find_again(struct sr_batch *batch)
{
    const struct sr_slot *slot = &batch->file->slot;
    struct stat status;
    bool has_data = batch->bytes || (rewrites(batch) && outlook_of(batch).has_contents);
    SR_CLOSE int fd =
        open_made(batch, is_new(batch->file) ? SR_AS_CACHED : SR_FROM_SERVER, &status);
    int result = MIN(fd, 0);
    if (result < 0 && result != -ENOENT && result != -ENOTDIR && !is_taken(result))
        return result;
    if (result < 0 || status.st_ino != slot->inode || !S_ISREG(status.st_mode) ||
        is_anothers_claim(batch->file, &status))
        return has_data ? set_ours_aside(batch, "was removed or replaced at home") : -ESTALE;
    batch->fd = fd;
    bool is_intact = batch->appends || rewrites(batch) || is_as_we_left_it(slot, &status);
    int is_ours = is_intact ? 1 : is_still_ours(batch, &status, false);
    if (is_ours < 0)
        return is_ours;
    if (!is_ours)
        return has_data ? set_ours_aside(batch, "changed at home") : -ESTALE;
    return use_file(batch, sr_take_fd(&fd)) ?: rewrites(batch) ? judge_rewrite(batch, &status) : 0;
}

int sr_choose_version(struct sr_batch *batch)
{
    if (batch->fd >= 0)
        return check_open_file(batch);
    return batch->file->slot.is_at_home ? find_again(batch) : create(batch);
}
