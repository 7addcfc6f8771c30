/* Appends under a lock on the file at home. Each attempt goes into the ledger first, so that the
 * next can find out how much of it arrived. */
#include "node/stage/append.h"

#include <fcntl.h>
#include <sys/param.h>

#include "lib/util/clock.h"
#include "lib/util/hash.h"
#include "node/process/progress.h"
#include "node/stage/copy.h"

enum { TAIL_BYTES = 256, LOCK_WAIT_MS = 1000, LOCK_POLL_MS = 50 };

/* Covers any file, and tells our locks, which end soon, from those of programs, which may not. */
#define LOCK_LENGTH (INT64_C(1) << 62)

static uint64_t hash_tail(int fd, int64_t offset)
{
    char tail[TAIL_BYTES + 1] = {0};
    int64_t length = MIN(offset, TAIL_BYTES);
    if (length == 0 || pread(fd, tail, length, offset - length) != length)
        return length;
    for (int64_t i = 0; i < length; i++)
        if (!tail[i])
            tail[i] = 1;
    return sr_hash(tail);
}

void sr_set_offset(struct sr_entry *entry, int local, int64_t offset)
{
    entry->offset = offset;
    entry->tail_hash = hash_tail(local, offset);
    entry->attempt_end = 0;
}

bool sr_continues_from_offset(const struct sr_entry *entry, int local)
{
    return entry->tail_hash == hash_tail(local, entry->offset);
}

/* O_APPEND is not atomic on NFS: the client writes at the size that it knows. A new lock makes it
 * forget that size, but another process's reply from before the lock can bring an old one back. */
static int refresh_size(int fd)
{
    struct statx fresh;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_MTIME, &fresh);
}

static int set_lock(int fd, int command, short type)
{
    struct flock whole = {.l_type = type, .l_whence = SEEK_SET, .l_len = LOCK_LENGTH};
    if (TEMP_FAILURE_RETRY(fcntl(fd, command, &whole)) < 0 && errno != ENOLCK && errno != ENOSYS &&
        errno != EOPNOTSUPP)
        return -1;
    return type == F_UNLCK ? 0 : refresh_size(fd);
}

int sr_lock_whole_file(int fd, short type)
{
    return set_lock(fd, F_OFD_SETLKW, type);
}

int sr_lock_briefly(int fd)
{
    for (int64_t end = sr_now_ms() + LOCK_WAIT_MS; set_lock(fd, F_OFD_SETLK, F_WRLCK) < 0;) {
        if (errno != EAGAIN && errno != EACCES)
            return -1;
        if (sr_now_ms() > end)
            return 1;
        sr_sleep_ms(LOCK_POLL_MS);
        sr_progress();
    }
    return 0;
}

bool sr_is_locked_by_program(int fd)
{
    struct flock found = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK &&
           found.l_len != LOCK_LENGTH;
}

/* A program may hold its lock until the job has ended, and `>>` would not have waited for it. */
static int lock_for_append(int fd)
{
    int is_held = sr_lock_briefly(fd);
    if (is_held <= 0)
        return is_held;
    return sr_is_locked_by_program(fd) ? refresh_size(fd) : sr_lock_whole_file(fd, F_WRLCK);
}

static int settle_earlier_attempt(struct sr_entry *entry, int local, int home, int64_t home_size)
{
    if (!entry->attempt_end)
        return 0;
    int64_t wanted = entry->attempt_end - entry->offset;
    int64_t landed = sr_common_length(local, entry->offset, home, entry->attempt_at, wanted);
    /* Where others have written since, their first bytes may look like our next ones. */
    if (landed > 0 && landed < wanted && entry->attempt_at + landed < home_size)
        landed = sr_whole_writes(local, entry->offset, wanted, landed);
    if (landed < 0)
        return -1;
    entry->sent_bytes += landed;
    sr_set_offset(entry, local, entry->offset + landed);
    return 0;
}

/* Takes back half an append, so that the next writer does not start in the middle of a line.
 * But a writer that takes no lock may have added to it, and then the next attempt settles it. */
static int fail_cleanly(struct sr_ledger *ledger, struct sr_entry *entry, int local, int home,
                        struct sr_error *err)
{
    struct sr_error ignored;
    sr_error_set(err, "%m");
    if (sr_ends_with_part_of(home, entry->attempt_at, local, entry->offset,
                             entry->attempt_end - entry->offset) &&
        ftruncate(home, entry->attempt_at) == 0) {
        entry->attempt_end = 0;
        sr_ledger_save(ledger, entry, &ignored);
    }
    return -1;
}

static int append_locked(struct sr_ledger *ledger, struct sr_entry *entry, int local, int64_t end,
                         int home, struct sr_error *err)
{
    struct stat status;
    if (fstat(home, &status) < 0 || settle_earlier_attempt(entry, local, home, status.st_size) < 0)
        return sr_fail(err, "%m");
    int64_t length = MAX(end - entry->offset, 0);
    entry->attempt_at = status.st_size;
    entry->attempt_end = entry->offset + length;
    if (sr_ledger_save(ledger, entry, err) < 0 || sr_ledger_sync(ledger, err) < 0)
        return -1;
    if (sr_copy_range(local, entry->offset, length, home) < 0 || fsync(home) < 0)
        return fail_cleanly(ledger, entry, local, home, err);
    entry->sent_bytes += length;
    sr_set_offset(entry, local, entry->offset + length);
    entry->home = fstat(home, &status) == 0 ? sr_stamp_of(&status) : (struct sr_stamp){0};
    return sr_ledger_save(ledger, entry, err);
}

int sr_append_home(struct sr_ledger *ledger, struct sr_entry *entry, int local, int64_t end,
                   int home, struct sr_error *err)
{
    if (lock_for_append(home) < 0)
        return sr_fail(err, "cannot lock it: %m");
    int result = append_locked(ledger, entry, local, end, home, err);
    sr_lock_whole_file(home, F_UNLCK);
    return result;
}
