/* Files that the job only added to. Their new bytes are added at home, where other jobs may have
 * added theirs meanwhile. */
#include <fcntl.h>

#include "plugin/node/stage/append.h"
#include "plugin/node/stage/copy.h"
#include "plugin/node/stage/pass.h"

enum { NOT_TO_MERGE = 1 };

static int open_at_home(const struct sr_pass *pass, const struct sr_change *change)
{
    return openat(pass->home, change->home_path,
                  O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* The first job to end makes the file, whole. It counts as an append, so that a pass
 * that is killed here is settled like any other. */
static int create_whole(struct sr_pass *pass, const struct sr_change *change, int local,
                        struct sr_part part, struct sr_entry *entry, struct sr_error *err)
{
    const struct sr_attempt writing = {.target = change->home_path, .part = part};
    if (sr_attempt_note(pass, change->path, &writing, err) < 0)
        return -1;
    SR_FREE char *temporary = sr_write_version(pass, change, local, change->home_path, part);
    if (!temporary)
        return sr_fail(err, "%m");
    struct sr_entry attempt = *entry;
    attempt.attempt_at = entry->offset;
    attempt.attempt_end = change->status.st_size;
    int saved = sr_ledger_save(pass->ledger, &attempt, err);
    if (saved == 0 && sr_home_move(pass, temporary, change->home_path) == 0) {
        entry->sent_bytes = change->status.st_size;
        entry->flags |= SR_ENTRY_CREATED;
        sr_set_offset(entry, local, change->status.st_size);
        return 0;
    }
    int cause = errno;
    unlinkat(pass->home, temporary, 0);
    if (saved < 0 || sr_ledger_save(pass->ledger, entry, err) < 0)
        return -1;
    errno = cause;
    return cause == EEXIST ? 0 : sr_fail(err, "%m");
}

static bool shares_start(int local, int home, int64_t length)
{
    struct stat status;
    return fstat(home, &status) == 0 && S_ISREG(status.st_mode) &&
           sr_common_length(local, 0, home, 0, length) == length;
}

static bool is_still_named(const struct sr_pass *pass, const struct sr_change *change, int home)
{
    struct stat opened, named;
    return fstat(home, &opened) == 0 && sr_home_stat(pass, change->home_path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

/* What has the name at home is no file that this user can add to. */
static bool refuses_appends(int cause)
{
    return cause == ELOOP || cause == EISDIR || cause == EACCES || cause == EPERM ||
           cause == ENXIO || cause == ETXTBSY;
}

static int finish(struct sr_pass *pass, const struct sr_change *change, struct sr_entry *entry,
                  struct sr_error *err)
{
    entry->local = sr_stamp_of(&change->status);
    pass->totals->has_sent = true;
    return sr_ledger_save(pass->ledger, entry, err) < 0 ? -1
                                                        : sr_attempt_end(pass, change->path, err);
}

int sr_merge_appends(struct sr_pass *pass, const struct sr_change *change, int local,
                     struct sr_error *err)
{
    const struct sr_entry *watched = sr_ledger_find(pass->appends, change->path);
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, change->path);
    bool has_merged = earlier && (earlier->flags & SR_ENTRY_APPENDS);
    if (!watched || (earlier && !has_merged && !(earlier->flags & SR_ENTRY_STAGED_IN)))
        return NOT_TO_MERGE;
    struct sr_entry entry = {change->path, .kind = SR_ENTRY_FILE, .flags = SR_ENTRY_APPENDS};
    if (has_merged)
        entry = *earlier;
    else
        sr_set_offset(&entry, local, watched->offset);
    entry.is_seen = true;
    if (!has_merged)
        entry.local.inode = change->status.st_ino;
    if (entry.local.inode != change->status.st_ino || change->status.st_size < entry.offset ||
        !sr_continues_from_offset(&entry, local))
        return NOT_TO_MERGE;
    sr_turn_await(change->turn);
    SR_CLOSE int home = open_at_home(pass, change);
    if (home < 0 && errno == ENOENT) {
        if (create_whole(pass, change, local, sr_turn_part(change->turn), &entry, err) < 0)
            return -1;
        home = open_at_home(pass, change);
    }
    if (home < 0)
        return refuses_appends(errno) ? NOT_TO_MERGE : sr_fail(err, "%m");
    if (!shares_start(local, home, watched->offset))
        return NOT_TO_MERGE;
    if (sr_append_home(pass->ledger, &entry, local, change->status.st_size, home, err) < 0)
        return -1;
    /* Lines that went into a file that has just been replaced are nowhere. */
    return is_still_named(pass, change, home) ? finish(pass, change, &entry, err) : NOT_TO_MERGE;
}
