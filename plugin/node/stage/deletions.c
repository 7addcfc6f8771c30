/* Removes at home what the job removed, but never what was made or changed there meanwhile. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/path.h"
#include "plugin/node/stage/progress.h"

enum result {
    FAILED = -1,
    GONE,
    KEPT,
};

struct removal {
    struct sr_pass *pass;
    bool tell;
    size_t removed;
    struct sr_error *err;
};

static enum result remove_entry(struct removal *removal, const char *path, const char *home_path,
                                int depth);

static enum result fail(const struct removal *removal, const char *home_path)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return GONE;
    return sr_fail(removal->err, "cannot remove \"%s\" at home: %m", home_path);
}

static enum result keep(const struct removal *removal, const char *home_path)
{
    if (removal->tell)
        sr_notice(removal->pass, "the job deleted \"%s\", but it changed at home, and is kept",
                  home_path);
    return KEPT;
}

static enum result unlink_entry(struct removal *removal, const char *home_path, int flags)
{
    if (unlinkat(removal->pass->home, home_path, flags) < 0)
        return errno == ENOTEMPTY || errno == EEXIST ? KEPT : fail(removal, home_path);
    removal->removed++;
    removal->pass->totals->has_replaced = true;
    return GONE;
}

/* Leaves the names that are in the job's tree. */
static enum result remove_contents(struct removal *removal, const char *path, const char *home_path,
                                   int depth)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int directory =
        openat(removal->pass->home, home_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return fail(removal, home_path);
    enum result all = GONE;
    sr_strv_foreach (name, &names) {
        SR_FREE char *child = sr_path_join(path, name);
        SR_FREE char *home_child = sr_path_join(home_path, name);
        if (!child || !home_child)
            return sr_fail_memory(removal->err);
        const struct sr_entry *entry = sr_ledger_find(removal->pass->ledger, child);
        enum result one =
            entry && entry->is_seen ? KEPT : remove_entry(removal, child, home_child, depth + 1);
        if (one == FAILED)
            return FAILED;
        all = one == KEPT ? KEPT : all;
    }
    return all;
}

/* Files keep their ctime when their directory is moved. So a directory whose last change was not
 * to its entries may have been moved here, and is kept whole. */
static enum result remove_directory(struct removal *removal, const char *path,
                                    const char *home_path, const struct stat *there, int depth)
{
    const struct sr_pass *pass = removal->pass;
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, path);
    bool is_ours = entry && entry->kind == SR_ENTRY_DIRECTORY;
    bool is_news = !is_ours && sr_changed_at_home(pass, home_path, there);
    size_t removed_before = removal->removed;
    if (depth > SR_MAX_DEPTH ||
        (is_news && sr_nanoseconds(there->st_ctim) != sr_nanoseconds(there->st_mtim)))
        return keep(removal, home_path);
    if ((there->st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(pass->home, home_path, there->st_mode | S_IRWXU, 0);
    enum result contents = remove_contents(removal, path, home_path, depth);
    if (contents != GONE)
        return contents;
    if (is_news && removal->removed == removed_before)
        return keep(removal, home_path);
    return unlink_entry(removal, home_path, AT_REMOVEDIR);
}

static enum result remove_entry(struct removal *removal, const char *path, const char *home_path,
                                int depth)
{
    const struct sr_entry *entry = sr_ledger_find(removal->pass->ledger, path);
    struct stat there;
    sr_progress();
    if (sr_home_stat(removal->pass, home_path, &there) < 0)
        return fail(removal, home_path);
    if (S_ISDIR(there.st_mode))
        return remove_directory(removal, path, home_path, &there, depth);
    bool is_ours = entry && sr_stamp_matches(&entry->home, &there);
    bool is_old =
        removal->pass->plan->is_overlay && !sr_changed_at_home(removal->pass, home_path, &there);
    return is_ours || is_old ? unlink_entry(removal, home_path, 0) : keep(removal, home_path);
}

int sr_remove_old(struct sr_pass *pass, const char *path, const char *home_path, bool tell,
                  struct sr_error *err)
{
    struct removal removal = {pass, tell, 0, err};
    return pass->keeps_deleted ? KEPT : remove_entry(&removal, path, home_path, 0);
}

static int apply_deletion(struct sr_pass *pass, const struct sr_change *change,
                          struct sr_error *err)
{
    if (sr_remove_old(pass, change->path, change->home_path, true, err) < 0)
        return -1;
    struct sr_entry done = {change->path, .kind = SR_ENTRY_DELETION, .is_seen = true};
    return sr_ledger_save(pass->ledger, &done, err);
}

/* Overlayfs marks every new directory opaque, so newer files in it at home are no surprise. */
static int clear_opaque(struct sr_pass *pass, const struct sr_change *change, struct sr_error *err)
{
    struct removal removal = {pass, false, 0, err};
    if (sr_ledger_find(pass->ledger, change->path)->flags & SR_ENTRY_CREATED)
        return 0;
    return remove_contents(&removal, change->path, change->home_path, 0) < 0 ? -1 : 0;
}

static bool is_withdrawn(const struct sr_entry *entry)
{
    return !entry->is_seen && (entry->flags & SR_ENTRY_CREATED);
}

bool sr_has_withdrawn_files(const struct sr_pass *pass)
{
    for (size_t i = 0; i < sr_ledger_count(pass->ledger); i++)
        if (is_withdrawn(sr_ledger_at(pass->ledger, i)))
            return true;
    return false;
}

/* What an earlier pass made at home and the job has since removed leaves no mark in its tree. */
static int withdraw(struct sr_pass *pass, const struct sr_entry *entry, struct sr_error *err)
{
    struct removal removal = {pass, false, 0, err};
    const char *home_path = entry->home_path ? entry->home_path : entry->path;
    struct stat there;
    enum result result = GONE;
    if (entry->kind == SR_ENTRY_DIRECTORY)
        result = unlink_entry(&removal, home_path, AT_REMOVEDIR);
    else if (sr_home_stat(pass, home_path, &there) == 0 && sr_stamp_matches(&entry->home, &there))
        result = unlink_entry(&removal, home_path, 0);
    sr_progress();
    return result == FAILED ? -1 : sr_ledger_forget(pass->ledger, entry->path, err);
}

int sr_apply_deletions(struct sr_pass *pass, struct sr_error *err)
{
    if (pass->keeps_deleted)
        return 0;
    for (size_t i = 0; i < pass->changes.count; i++) {
        const struct sr_change *change = pass->changes.items[i];
        if (!change->is_pending || !change->is_selected)
            continue;
        if (change->kind == SR_CHANGE_DELETION && apply_deletion(pass, change, err) < 0)
            return -1;
        if (change->is_opaque && clear_opaque(pass, change, err) < 0)
            return -1;
    }
    for (size_t i = sr_ledger_count(pass->ledger); i-- > 0;) {
        const struct sr_entry *entry = sr_ledger_at(pass->ledger, i);
        if (is_withdrawn(entry) && withdraw(pass, entry, err) < 0)
            return -1;
    }
    return 0;
}
