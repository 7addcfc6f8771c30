/* Replays a batch's records on the file at home, and keeps the file's slot up to date, so that
 * recovery can go on from any point. */
#include "node/homefs/send.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "lib/util/text.h"
#include "node/homefs/appends.h"
#include "node/homefs/checksums.h"
#include "node/homefs/renames.h"
#include "node/homefs/trees.h"
#include "node/homefs/versions.h"

enum { START_BYTES = 8 << 20 };

/* Joins small writes, which some homes would send one by one. */
struct buffer {
    char *data;
    size_t length;
    int64_t offset;
    size_t unstarted; /* bytes in home's page cache that are not on their way */
};

static int save_slot(const struct sr_batch *batch)
{
    return sr_spool_save_slot(batch->file->slot_number, &batch->file->slot);
}

static int note_activity(struct sr_batch *batch)
{
    batch->file->slot.is_sending = true;
    batch->file->slot.active = sr_home_now();
    batch->file->slot.refused = 0;
    return save_slot(batch);
}

/* Home may stamp a file even for a write that it refuses. Any later stamp is another's. */
static void note_refusal(struct sr_batch *batch)
{
    struct stat status;
    note_activity(batch);
    if (sr_stat_at_home(batch->fd, SR_FROM_SERVER, &status) == 0) {
        batch->file->slot.refused = sr_to_nanoseconds(status.st_ctim);
        save_slot(batch);
    }
}

static int empty_buffer(struct sr_batch *batch, struct buffer *buffer)
{
    sr_checksums_add(batch, buffer->offset, buffer->data, buffer->length);
    for (size_t done = 0; done < buffer->length;) {
        ssize_t written = pwrite(batch->fd, buffer->data + done, buffer->length - done,
                                 buffer->offset + (off_t)done);
        if (written < 0)
            return -errno;
        done += written;
        sr_status->progress++;
    }
    /* NFS would keep it all back until the batch's fsync(). */
    if ((buffer->unstarted += buffer->length) >= START_BYTES) {
        sync_file_range(batch->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        buffer->unstarted = 0;
    }
    buffer->length = 0;
    return note_activity(batch);
}

static int add_write(struct sr_batch *batch, struct buffer *buffer,
                     const struct sr_file_change *change)
{
    int result = 0;
    if (buffer->length && (buffer->offset + (int64_t)buffer->length != change->offset ||
                           buffer->length + change->length > SR_MAX_WRITE))
        result = empty_buffer(batch, buffer);
    if (result < 0)
        return result;
    if (buffer->length == 0)
        buffer->offset = change->offset;
    buffer->length += change->length;
    return sr_spool_read(change, 0, buffer->data + buffer->length - change->length, change->length);
}

static int send_data(struct sr_batch *batch)
{
    SR_FREE char *data = malloc(SR_MAX_WRITE);
    struct buffer buffer = {.data = data};
    int result = !data ? -ENOMEM : batch->must_empty ? sr_checked(ftruncate(batch->fd, 0)) : 0;
    for (size_t i = batch->first; result == 0 && i < batch->count; i++) {
        const struct sr_file_change *change = &batch->changes[i];
        if (change->kind == SR_WRITE)
            result = add_write(batch, &buffer, change);
        else if (change->kind == SR_RESIZE)
            result = empty_buffer(batch, &buffer) ?: sr_checked(ftruncate(batch->fd, change->size));
    }
    return result ?: empty_buffer(batch, &buffer) ?: sr_checked(fsync(batch->fd));
}

static const struct sr_file_change *last_of(const struct sr_batch *batch, enum sr_change_kind kind)
{
    for (size_t i = batch->count; i-- > 0;)
        if (batch->changes[i].kind == kind)
            return &batch->changes[i];
    return NULL;
}

/* A closed file gets the mtime that the job saw, unless somebody else has written to it too. So
 * does one that the job has emptied, if there was nothing to remove. */
static int send_attributes(struct sr_batch *batch)
{
    const struct sr_file_change *last = &batch->changes[batch->count - 1];
    const struct sr_file_change *mode = last_of(batch, SR_SET_MODE);
    const struct sr_file_change *times = last_of(batch, SR_SET_TIMES);
    struct stat *status = &batch->at_home;
    struct timespec both[] = {{.tv_nsec = UTIME_OMIT}, sr_to_timespec(last->modified)};
    if (mode && fchmod(batch->fd, (mode_t)mode->offset) < 0)
        return -errno;
    int result = sr_stat_at_home(batch->fd, SR_FOR_TIMES, status);
    bool has_old_time =
        status->st_size == 0 && sr_to_nanoseconds(status->st_mtim) == batch->file->slot.modified;
    bool needs_time = (last->kind == SR_CLOSED || has_old_time) && status->st_size == last->size &&
                      status->st_uid == sr_home.uid;
    if (result < 0 || !(times || needs_time))
        return result;
    if (times)
        both[0] = sr_to_timespec(times->offset);
    if (futimens(batch->fd, both) < 0 && times)
        return -errno;
    return sr_stat_at_home(batch->fd, SR_FOR_TIMES, status);
}

static int apply(struct sr_batch *batch)
{
    struct sr_slot *slot = &batch->file->slot;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->changes[i].kind == SR_REWRITE)
            batch->first = i;
    int result = sr_choose_version(batch) ?: sr_checksums_begin(batch);
    if (result < 0)
        return result;
    if (!batch->appends) {
        slot->begun_position = batch->changes->position;
        slot->begun_length = (int64_t)batch->bytes;
    }
    result = note_activity(batch)
                 ?: (batch->appends && batch->bytes ? sr_send_appends(batch) : send_data(batch))
                        ?: sr_checksums_end(batch) ?: send_attributes(batch);
    if (result < 0) {
        note_refusal(batch);
        return result;
    }
    slot->is_sending = false;
    slot->checksums = batch->checksums;
    /* Whatever is beyond the job's own end, somebody else has written since the check. */
    int64_t own_size = batch->appends ? INT64_MAX : batch->changes[batch->count - 1].size;
    slot->size = MIN(batch->at_home.st_size, own_size);
    slot->modified = sr_to_nanoseconds(batch->at_home.st_mtim);
    return 0;
}

/* A server that has lost its export calls every file stale, and a home that is not mounted has
 * none. So the file's directory must answer, or else one above it that is on NFS or the user's own.
 */
static bool is_removed(const char *path)
{
    struct stat status;
    SR_FREE char *above = strdup(*path ? path : sr_home.work_dir);
    bool is_parent = true;
    if (above && !*path && sr_append(&above, "/") < 0)
        return false;
    for (char *slash; above && (slash = strrchr(above, '/')); is_parent = false) {
        *slash = '\0';
        SR_CLOSE int directory = open(above, O_PATH | O_DIRECTORY);
        if (directory >= 0 && sr_stat_at_home(directory, SR_FROM_SERVER, &status) == 0)
            return sr_trees_have_directory(above, status.st_dev) &&
                   (sr_home.is_nfs || is_parent || status.st_uid == sr_home.uid);
    }
    return false;
}

/* As on a shared home, writes to a file that somebody has removed go nowhere. */
static void drop(struct sr_batch *batch)
{
    SR_LOCKED;
    if (!batch->file->is_gone && batch->bytes && *batch->path)
        sr_homefs_notice("\"%s\" was removed at home while the job wrote to it", batch->path);
    batch->file->is_gone = true;
    batch->at_home = (struct stat){0};
}

int sr_send_batch(struct sr_batch *batch)
{
    struct sr_slot *slot = &batch->file->slot;
    bool job_has_removed_it = batch->fd < 0 && !*batch->path;
    int result = sr_home_check();
    if (result == 0 && !job_has_removed_it &&
        (result = batch->changes->kind == SR_RENAME ? sr_send_rename(batch) : apply(batch)) ==
            -ESTALE &&
        slot->is_at_home && is_removed(batch->path)) {
        drop(batch);
        result = 0;
    }
    if (result < 0)
        return result;
    slot->sent = batch->changes[batch->count - 1].position + 1;
    sr_status->progress++;
    return save_slot(batch);
}
