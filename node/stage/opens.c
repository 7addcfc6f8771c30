/* Records each open for writing in the appends ledger, by name and by inode, and answers a
 * delivery's questions from those records. */
#include "node/stage/opens.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#include "lib/util/text.h"
#include "node/fs/path.h"

#define UMASK_KEY "//umask"

/* How touch(1) opens a file, which counts as appending nothing. */
enum { TOUCH_FLAGS = O_WRONLY | O_CREAT | O_NOCTTY | O_NONBLOCK, KEY_LIMIT = 32 };

struct sighting {
    const struct sr_open *open;
    struct stat status;
    bool was_local;
    bool is_local; /* the status is of the file in the tree */
};

static pthread_mutex_t noting = PTHREAD_MUTEX_INITIALIZER;

static const char *inode_key(char key[KEY_LIMIT], ino_t inode)
{
    snprintf(key, KEY_LIMIT, "//%" PRIu64, (uint64_t)inode);
    return key;
}

static const struct sr_entry *find_inode(struct sr_ledger *opens, ino_t inode)
{
    char key[KEY_LIMIT];
    return sr_ledger_find(opens, inode_key(key, inode));
}

static bool has_flag(const struct sr_open *open, long flag)
{
    return open->flags != SR_UNKNOWN_FLAGS && (open->flags & flag);
}

static bool is_new(const struct sighting *seen)
{
    const struct stat *status = &seen->status;
    return seen->was_local && has_flag(seen->open, O_CREAT) && status->st_size == 0 &&
           sr_nanoseconds(status->st_mtim) == sr_nanoseconds(status->st_ctim);
}

static int note_inode(struct sr_ledger *opens, const struct sighting *seen, struct sr_error *err)
{
    const struct sr_open *open = seen->open;
    char key[KEY_LIMIT];
    struct sr_entry entry = {inode_key(key, seen->status.st_ino), .kind = SR_ENTRY_REMARK};
    if (!is_new(seen))
        return seen->was_local || !seen->is_local ? 0 : sr_ledger_forget(opens, key, err);
    const struct sr_entry *known = sr_ledger_find(opens, UMASK_KEY);
    const struct sr_entry mask = {UMASK_KEY, .kind = SR_ENTRY_REMARK, .local_mode = open->umask};
    if ((!known || known->local_mode != open->umask) && sr_ledger_save(opens, &mask, err) < 0)
        return -1;
    if ((seen->status.st_mode & ALLPERMS) == (open->mode & ~open->umask)) {
        entry.local_mode = seen->status.st_mode;
        entry.home_mode = open->mode;
    }
    return sr_ledger_save(opens, &entry, err);
}

static struct sr_entry first_record(struct sr_ledger *opens, const struct sighting *seen)
{
    const struct stat *status = &seen->status;
    struct sr_entry entry = {.offset = status->st_size, .local_mode = status->st_mode};
    if (seen->is_local)
        entry.local = sr_stamp_of(status);
    if (seen->is_local && !seen->was_local)
        entry.flags = SR_ENTRY_STAGED_IN;
    if (!seen->was_local || !find_inode(opens, status->st_ino))
        entry.home = (struct sr_stamp){1, status->st_size, sr_nanoseconds(status->st_mtim)};
    return entry;
}

/* A name that was written in any other way moves to a remark, and never counts as appended to. */
static int note_name(struct sr_ledger *opens, const struct sighting *seen, struct sr_error *err)
{
    const struct sr_open *open = seen->open;
    const struct sr_entry *known = sr_first_open(opens, open->path);
    struct sr_entry entry = known ? *known : first_record(opens, seen);
    bool appends = (has_flag(open, O_APPEND) || open->flags == TOUCH_FLAGS) &&
                   !has_flag(open, O_TRUNC) && (!known || known->kind == SR_ENTRY_FILE);
    bool is_replaced =
        known && known->local.inode &&
        (known->local.inode != seen->status.st_ino ||
         (is_new(seen) && known->local.size > 0 && !(known->flags & SR_ENTRY_TRUNCATED)));
    if (is_replaced) {
        appends &= known->offset == 0 && seen->status.st_size == 0;
        entry.local = sr_stamp_of(&seen->status);
        entry.home = (struct sr_stamp){0};
        entry.flags &= ~SR_ENTRY_STAGED_IN;
    }
    if (has_flag(open, O_TRUNC))
        entry.flags |= SR_ENTRY_TRUNCATED;
    SR_FREE char *key = sr_format("%s%s", appends ? "" : "/", open->path);
    entry.path = key;
    entry.kind = appends ? SR_ENTRY_FILE : SR_ENTRY_REMARK;
    if (known && !is_replaced && known->kind == entry.kind && known->flags == entry.flags)
        return 0;
    if (!key)
        return sr_fail_memory(err);
    return !appends && sr_ledger_forget(opens, open->path, err) < 0
               ? -1
               : sr_ledger_save(opens, &entry, err);
}

static bool stat_in_tree(int tree, const char *path, struct stat *status)
{
    SR_CLOSE int fd = sr_open_beneath(tree, path, O_PATH);
    return fd >= 0 && fstat(fd, status) == 0;
}

/* A chown that changes nothing makes the overlay take its copy now, as the open is about to. But
 * it would copy bytes that O_TRUNC discards, and it clears set-id bits, as only a write should. */
static bool copy_up(const struct sr_open *open, const struct stat *status)
{
    return open->flags != SR_UNKNOWN_FLAGS && !has_flag(open, O_TRUNC) &&
           (has_flag(open, O_APPEND) || !(status->st_mode & (S_ISUID | S_ISGID))) &&
           fchown(open->fd, -1, -1) == 0;
}

int sr_note_open(struct sr_ledger *opens, int tree, const struct sr_open *open,
                 struct sr_error *err)
{
    struct sighting seen = {.open = open};
    seen.is_local = seen.was_local = stat_in_tree(tree, open->path, &seen.status);
    if ((!seen.was_local && fstat(open->fd, &seen.status) < 0) || !S_ISREG(seen.status.st_mode))
        return 0;
    if (!seen.was_local && copy_up(open, &seen.status))
        seen.is_local = stat_in_tree(tree, open->path, &seen.status);
    pthread_mutex_lock(&noting);
    int result = note_inode(opens, &seen, err);
    if (result == 0)
        result = note_name(opens, &seen, err);
    pthread_mutex_unlock(&noting);
    return result;
}

const struct sr_entry *sr_first_open(struct sr_ledger *opens, const char *path)
{
    SR_FREE char *key = sr_format("/%s", path);
    const struct sr_entry *remark = key ? sr_ledger_find(opens, key) : NULL;
    return remark ? remark : sr_ledger_find(opens, path);
}

/* A change in the same tick of the clock as the copy leaves the ctime as it is. */
bool sr_is_untouched(struct sr_ledger *opens, const struct sr_change *change)
{
    const struct sr_entry *opened = sr_first_open(opens, change->path);
    return opened && (opened->flags & SR_ENTRY_STAGED_IN) &&
           sr_stamp_matches(&opened->local, &change->status) &&
           opened->home.changed == sr_nanoseconds(change->status.st_mtim) &&
           opened->local_mode == change->status.st_mode;
}

bool sr_is_made_by_job(struct sr_ledger *opens, const struct sr_change *change)
{
    return find_inode(opens, change->status.st_ino) != NULL;
}

/* A mkdir is not seen, so a directory goes by the umask of the job's files. One that is closed to
 * its group may have been meant that way, as by mkdtemp(). */
mode_t sr_requested_mode(struct sr_ledger *opens, const struct sr_change *change)
{
    mode_t mode = change->status.st_mode;
    if (S_ISDIR(mode)) {
        const struct sr_entry *mask = sr_ledger_find(opens, UMASK_KEY);
        bool is_usual = mask && (mode & ACCESSPERMS) == (ACCESSPERMS & ~mask->local_mode);
        return is_usual && (mode & S_IRWXG) ? ACCESSPERMS : 0;
    }
    const struct sr_entry *made = find_inode(opens, change->status.st_ino);
    return made && made->local_mode == mode ? made->home_mode : 0;
}
