/* Each rewrite in the attempt begins a version of the file, and home may have got as far as any of
 * them. A version explains the file if each byte is a hole's, or one that it writes there. */
#include "node/homefs/attempt.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "lib/util/cleanup.h"
#include "node/homefs/home.h"

struct comparison {
    int fd;
    int64_t size;
    bool is_recent;
    char *ours, *theirs;
};

bool sr_has_unfinished_attempt(const struct sr_batch *batch)
{
    const struct sr_slot *slot = &batch->file->slot;
    return slot->is_sending && slot->begun_position == batch->changes->position;
}

bool sr_changed_with_attempt(const struct sr_batch *batch, const struct stat *status)
{
    const struct sr_slot *slot = &batch->file->slot;
    return sr_has_unfinished_attempt(batch) &&
           sr_to_nanoseconds(status->st_ctim) <=
               (slot->refused ?: slot->active + SR_OWN_WRITE_NANOSECONDS);
}

size_t sr_attempt_length(const struct sr_batch *batch)
{
    const struct sr_spooled *file = batch->file;
    if (!sr_has_unfinished_attempt(batch))
        return 0;
    const struct sr_file_change *changes = file->changes.items + file->first_unsent;
    size_t count = 0, unsent = file->changes.count - file->first_unsent;
    for (int64_t left = file->slot.begun_length; count < unsent && changes[count].length <= left;)
        left -= changes[count++].length;
    return count;
}

static struct sr_file_change *copy_attempt(const struct sr_batch *batch, size_t *count)
{
    const struct sr_spooled *file = batch->file;
    SR_LOCKED;
    *count = sr_attempt_length(batch);
    struct sr_file_change *copy = calloc(*count + 1, sizeof(*copy));
    return copy ? memcpy(copy, file->changes.items + file->first_unsent, *count * sizeof(*copy))
                : NULL;
}

static int64_t end_of(const struct sr_file_change *write)
{
    return write->offset + write->length;
}

/* Zeroes what the write explains of home's bytes in that range. */
static int cancel(const struct comparison *with, const struct sr_file_change *write, int64_t from,
                  int64_t to)
{
    int64_t start = MAX(from, write->offset), length = MIN(to, end_of(write)) - start;
    int result = length > 0 ? sr_spool_read(write, start - write->offset, with->ours, length) : 0;
    for (int64_t i = 0; result == 0 && i < length; i++)
        if (with->theirs[start - from + i] == with->ours[i])
            with->theirs[start - from + i] = 0;
    return result;
}

static int explains_range(const struct comparison *with, const struct sr_file_change *writes,
                          size_t count, int64_t from, int64_t to)
{
    for (to = MIN(to, with->size); from < to; from += SR_MAX_WRITE, sr_status->progress++) {
        ssize_t length = MIN(to - from, SR_MAX_WRITE);
        ssize_t got = pread(with->fd, with->theirs, length, from);
        int result = got == length ? 0 : got < 0 ? -errno : -EAGAIN;
        for (size_t i = 0; result == 0 && i < count; i++)
            result = cancel(with, &writes[i], from, from + length);
        if (result < 0 || *with->theirs || memcmp(with->theirs, with->theirs + 1, length - 1) != 0)
            return result;
    }
    return 1;
}

/* NFS before 4.2 reports no holes, so there all their zeros are read. */
static int explains_hole(const struct comparison *with, int64_t from, int64_t to)
{
    int result = 1;
    for (to = MIN(to, with->size); result == 1 && from < to; from += SR_MAX_WRITE) {
        int64_t data = lseek(with->fd, from, SEEK_DATA);
        if ((data < 0 && errno == ENXIO) || (from = MAX(from, data)) >= to)
            break;
        result = explains_range(with, NULL, 0, from, MIN(to, from + SR_MAX_WRITE));
    }
    return result;
}

static int compare_offsets(const void *first, const void *second)
{
    const struct sr_file_change *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Sorts the writes, so as to read each range once. */
static int explains_bytes(const struct comparison *with, struct sr_file_change *writes,
                          size_t count, int64_t old_size)
{
    int64_t done = old_size;
    int result = 1;
    qsort(writes, count, sizeof(*writes), compare_offsets);
    for (size_t first = 0, next; result == 1 && first < count; first = next) {
        int64_t from = writes[first].offset, to = end_of(&writes[first]);
        for (next = first + 1; next < count && writes[next].offset < to; next++)
            to = MAX(to, end_of(&writes[next]));
        if ((result = explains_hole(with, done, from)) == 1)
            result = explains_range(with, writes + first, next - first,
                                    with->is_recent ? MAX(from, old_size) : from, to);
        done = MAX(done, to);
    }
    return result == 1 ? explains_hole(with, done, with->size) : result;
}

/* Old bytes that it has yet to replace are not in the spool, and look like another's. So once the
 * file's last change is too late to be the daemon's, its writes in place must have landed. */
static int explains_version(const struct comparison *with, struct sr_file_change *changes,
                            size_t count, int64_t old_size)
{
    int64_t least = old_size, most = old_size;
    size_t writes = 0;
    bool has_last_size = false;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, changes[i].size);
        most = MAX(most, changes[i].size);
        has_last_size = changes[i].size == with->size || (has_last_size && !changes[i].length);
        if (changes[i].kind == SR_WRITE)
            changes[writes++] = changes[i];
    }
    if (with->size < least || with->size > most ||
        (old_size > 0 && !with->is_recent && !(writes && (has_last_size || with->size > old_size))))
        return 0;
    return explains_bytes(with, changes, writes, old_size);
}

int sr_is_from_attempt(const struct sr_batch *batch, const struct stat *status)
{
    const struct sr_slot *slot = &batch->file->slot;
    if (!sr_has_unfinished_attempt(batch))
        return 0;
    bool is_recent = sr_changed_with_attempt(batch, status);
    SR_CLOSE int fd = sr_reopen_despite_mode(batch->fd, O_RDONLY);
    /* Of another's file that the user may only write, nothing but the time can be known. */
    if (fd < 0)
        return fd == -EACCES || fd == -EPERM ? is_recent
               : fd == -ENOENT               ? 0
                                             : sr_retry_if_stale(fd);
    size_t count = 0;
    SR_FREE struct sr_file_change *changes = copy_attempt(batch, &count);
    SR_FREE char *ours = malloc(SR_MAX_WRITE);
    SR_FREE char *theirs = malloc(SR_MAX_WRITE);
    const struct comparison with = {fd, status->st_size, is_recent, ours, theirs};
    int result = changes && ours && theirs ? 0 : -ENOMEM;
    for (size_t first = 0, next; result == 0 && first < count; first = next) {
        for (next = first + 1; next < count && changes[next].kind != SR_REWRITE;)
            next++;
        result = explains_version(&with, changes + first, next - first,
                                  changes[first].kind == SR_REWRITE ? 0 : slot->size);
    }
    return sr_retry_if_stale(result);
}
