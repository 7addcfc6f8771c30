/* Hard links: those that the job made, those of files at home, and those by which we rename a file.
 *
 * Whatever we do to one name of a file changes the ctime of all. So a remark keeps the ctime that
 * the file had before, and sr_home_stat() reports that one until somebody else changes the file. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/param.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/process/progress.h"
#include "node/stage/copy_threads.h"
#include "node/stage/opens.h"
#include "node/stage/pass.h"

enum { KEY_LIMIT = 32 };

/* Copy threads may work on several names of one file. */
static pthread_mutex_t remarks = PTHREAD_MUTEX_INITIALIZER;

/* Returns a copy, whose kind is 0 if there is no remark. */
static struct sr_entry find_remark(const struct sr_pass *pass, ino_t inode, char key[KEY_LIMIT])
{
    snprintf(key, KEY_LIMIT, "/linked/%" PRIu64, (uint64_t)inode);
    const struct sr_entry *remark = sr_ledger_find(pass->ledger, key);
    return remark ? *remark : (struct sr_entry){.path = key};
}

/* The remark on the file, if the file still is as we left it. */
static struct sr_entry current_remark(const struct sr_pass *pass, const struct stat *there)
{
    char key[KEY_LIMIT];
    pthread_mutex_lock(&remarks);
    struct sr_entry remark = find_remark(pass, there->st_ino, key);
    pthread_mutex_unlock(&remarks);
    bool is_current = remark.kind && sr_is_as_written(&remark.home, there) &&
                      remark.home_mode == there->st_mode &&
                      (remark.attempt_end || sr_nanoseconds(there->st_ctim) <= remark.attempt_at);
    return is_current ? remark : (struct sr_entry){0};
}

void sr_hide_own_changes(const struct sr_pass *pass, struct stat *there)
{
    struct sr_entry remark = current_remark(pass, there);
    if (remark.kind)
        there->st_ctim = (struct timespec){remark.offset / SR_BILLION, remark.offset % SR_BILLION};
}

bool sr_is_changed_only_by_us(const struct sr_pass *pass, const struct sr_stamp *stamp,
                              const struct stat *there)
{
    return stamp->inode == there->st_ino && stamp->changed == sr_nanoseconds(there->st_ctim) &&
           (stamp->size == there->st_size || current_remark(pass, there).kind);
}

bool sr_was_version(const struct sr_pass *pass, const struct stat *there,
                    const struct sr_stamp *version)
{
    struct sr_entry remark = current_remark(pass, there);
    struct sr_stamp was = remark.local.inode ? remark.local : sr_written_stamp(there);
    return was.size == version->size && was.changed == version->changed;
}

bool sr_is_rewritten_by_another_name(const struct sr_pass *pass, const struct sr_change *change,
                                     const struct stat *there)
{
    uint64_t writer = current_remark(pass, there).local.inode;
    return writer && writer != change->status.st_ino;
}

bool sr_is_stale_copy(const struct sr_pass *pass, const struct sr_change *change,
                      const struct stat *there)
{
    struct sr_stamp version = sr_written_stamp(&change->status);
    return change->kind == SR_CHANGE_FILE && sr_is_rewritten_by_another_name(pass, change, there) &&
           sr_was_version(pass, there, &version);
}

int sr_linked_begin(struct sr_pass *pass, const struct stat *there, bool gains_name,
                    struct sr_error *err)
{
    char key[KEY_LIMIT];
    if (S_ISDIR(there->st_mode) || (there->st_nlink < 2 && !gains_name))
        return 0;
    pthread_mutex_lock(&remarks);
    struct sr_entry remark = find_remark(pass, there->st_ino, key);
    if (!remark.kind || remark.offset != sr_nanoseconds(there->st_ctim))
        remark = (struct sr_entry){.path = key,
                                   .kind = SR_ENTRY_REMARK,
                                   .home = sr_written_stamp(there),
                                   .offset = sr_nanoseconds(there->st_ctim),
                                   .home_mode = there->st_mode};
    remark.attempt_end++;
    int result = sr_ledger_save(pass->ledger, &remark, err);
    pthread_mutex_unlock(&remarks);
    return result;
}

/* If this fails the remark stays open, and only the file's mtime, size and mode vouch for it. */
static void end(struct sr_pass *pass, const struct stat *before, const struct stat *after,
                const struct sr_change *writer)
{
    char key[KEY_LIMIT];
    struct sr_error ignored;
    pthread_mutex_lock(&remarks);
    struct sr_entry remark = find_remark(pass, before->st_ino, key);
    if (remark.attempt_end) {
        remark.attempt_end--;
        remark.attempt_at = MAX(remark.attempt_at, sr_nanoseconds(after->st_ctim));
        if (writer && !remark.local.inode)
            remark.local = remark.home;
        if (writer)
            remark.local.inode = writer->status.st_ino;
        if (after->st_ino == before->st_ino) {
            remark.home = sr_written_stamp(after);
            remark.home_mode = after->st_mode;
        }
        sr_ledger_save(pass->ledger, &remark, &ignored);
    }
    pthread_mutex_unlock(&remarks);
}

void sr_linked_changed(struct sr_pass *pass, const struct stat *before, const char *path,
                       const struct sr_change *writer)
{
    struct stat after;
    if (before->st_nlink > 1 && sr_home_stat_plainly(pass, path, &after) == 0)
        end(pass, before, &after, writer);
}

/* The file is out of reach, so touching the directory tells the time at home. */
void sr_linked_left(struct sr_pass *pass, const struct stat *before, const char *path)
{
    struct stat directory;
    int cause = errno;
    SR_FREE char *parent = sr_path_parent(path);
    if (parent && !S_ISDIR(before->st_mode) && before->st_nlink > 1) {
        utimensat(pass->destination, parent, NULL, 0);
        if (sr_home_stat_plainly(pass, parent, &directory) == 0)
            end(pass, before, &directory, NULL);
    }
    errno = cause;
}

static char *find_old_name(const struct sr_pass *pass, const struct sr_change *change, int local,
                           struct stat *there)
{
    const char *path = change->old_name->home_path;
    const struct stat *own = &change->status;
    bool is_it = sr_home_stat(pass, path, there) == 0 && !sr_changed_at_home(pass, there) &&
                 sr_nanoseconds(there->st_mtim) == sr_nanoseconds(own->st_mtim) &&
                 there->st_mode == own->st_mode && there->st_uid == own->st_uid &&
                 there->st_gid == own->st_gid &&
                 sr_is_same_version(pass, change, local, path, there);
    return is_it ? strdup(path) : NULL;
}

char *sr_find_other_name(const struct sr_pass *pass, const struct sr_change *change, int local,
                         struct stat *there)
{
    const struct sr_change *first = change->first_name;
    if (!first)
        return change->old_name ? find_old_name(pass, change, local, there) : NULL;
    sr_turn_await_file(change->turn, first);
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, first->path);
    if (!entry || entry->kind != SR_ENTRY_FILE || !sr_stamp_matches(&entry->local, &change->status))
        return NULL;
    SR_FREE char *path = sr_home_path_of(pass, first->path);
    return path && sr_home_stat(pass, path, there) == 0 && sr_stamp_matches(&entry->home, there) &&
                   there->st_size == change->status.st_size
               ? SR_TAKE(path)
               : NULL;
}

static int by_inode(const void *a, const void *b)
{
    const struct sr_change *x = *(struct sr_change *const *)a, *y = *(struct sr_change *const *)b;
    if (x->status.st_ino != y->status.st_ino)
        return x->status.st_ino > y->status.st_ino ? 1 : -1;
    return (x->index > y->index) - (x->index < y->index);
}

static bool is_at_home(const struct sr_pass *pass, const struct sr_change *change)
{
    SR_AS_USER;
    SR_FREE char *path = sr_path_join(pass->plan->destination, change->path);
    sr_progress();
    return path && faccessat(AT_FDCWD, path, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0;
}

/* The name that home knows the file by comes first, so that it stays the file that it is. */
static int claim_to_be_first(const struct sr_pass *pass, const struct sr_change *change)
{
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, change->path);
    bool is_opened = sr_first_open(pass->appends, change->path);
    if (change->is_marker)
        return 0;
    if (entry && entry->local.inode == change->status.st_ino)
        return 5 + is_opened;
    if (pass->plan->is_overlay && change->is_pending && !change->parent->is_opaque &&
        !sr_is_made_by_job(pass->appends, change) && is_at_home(pass, change))
        return 3 + is_opened;
    return 1 + is_opened;
}

static void choose_first_name(const struct sr_pass *pass, struct sr_change **names, size_t count)
{
    struct sr_change *first = NULL;
    int best = -1;
    for (size_t i = 0; i < count; i++) {
        int claim = claim_to_be_first(pass, names[i]);
        first = claim > best ? names[i] : first;
        best = MAX(best, claim);
    }
    for (size_t i = 0; i < count; i++)
        names[i]->first_name = names[i] == first ? NULL : first;
}

int sr_group_links(struct sr_pass *pass, struct sr_error *err)
{
    SR_FREE struct sr_change **files = calloc(pass->changes.count, sizeof(void *));
    size_t count = 0;
    if (!files)
        return sr_fail_memory(err);
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        if (change->kind == SR_CHANGE_FILE && change->is_selected && change->status.st_nlink > 1)
            files[count++] = change;
    }
    qsort(files, count, sizeof(void *), by_inode);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && files[end]->status.st_ino == files[start]->status.st_ino)
            end++;
        if (end - start > 1)
            choose_first_name(pass, files + start, end - start);
    }
    return 0;
}

/* An overlay shows a renamed file as a copy with its old mtime, and its old name as deleted or as
 * another file. */
struct renamed {
    const struct sr_pass *pass;
    struct sr_change **files; /* by mtime and size */
    size_t count;
};

static int by_version(const void *a, const void *b)
{
    struct sr_stamp x = sr_written_stamp(&(*(struct sr_change *const *)a)->status);
    struct sr_stamp y = sr_written_stamp(&(*(struct sr_change *const *)b)->status);
    if (x.changed != y.changed)
        return x.changed > y.changed ? 1 : -1;
    return (x.size > y.size) - (x.size < y.size);
}

static int find_new_name(size_t index, void *context, struct sr_error *err)
{
    (void)err;
    const struct renamed *renamed = context;
    struct sr_change *name = renamed->pass->changes.items[index];
    struct sr_change there = {0}, *wanted = &there;
    bool is_vacated =
        name->kind == SR_CHANGE_DELETION ||
        (name->kind == SR_CHANGE_FILE && sr_is_made_by_job(renamed->pass->appends, name));
    if (!is_vacated || !name->is_pending || name->parent->is_unseen ||
        sr_home_stat(renamed->pass, name->home_path, &there.status) < 0)
        return 0;
    struct sr_change **found =
        bsearch(&wanted, renamed->files, renamed->count, sizeof(void *), by_version);
    pthread_mutex_lock(&remarks);
    if (found)
        (*found)->old_name = name;
    pthread_mutex_unlock(&remarks);
    return 0;
}

int sr_find_old_names(struct sr_pass *pass, struct sr_error *err)
{
    SR_FREE struct sr_change **files = calloc(pass->changes.count, sizeof(void *));
    struct renamed renamed = {pass, files, 0};
    if (!files)
        return sr_fail_memory(err);
    for (size_t i = 0; pass->plan->is_overlay && i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        if (change->kind == SR_CHANGE_FILE && change->is_pending &&
            sr_nanoseconds(change->status.st_mtim) < pass->plan->started &&
            !sr_is_made_by_job(pass->appends, change) &&
            !sr_first_open(pass->appends, change->path))
            files[renamed.count++] = change;
    }
    qsort(files, renamed.count, sizeof(void *), by_version);
    return sr_copy_threads_run(renamed.count ? pass->changes.count : 0, sr_pass_width(pass),
                               find_new_name, &renamed, err);
}
