/* Removes at home what the job removed, but never what was made or changed there meanwhile. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/process/progress.h"
#include "node/stage/pass.h"

enum result {
    FAILED = -1,
    GONE,
    KEPT,
};

struct removal {
    struct sr_pass *pass;
    bool tell;
    bool only_ours;   /* spares old files, which the job may never have seen */
    bool spares_tree; /* spares the names that are in the job's tree */
    int depth;
    struct sr_error *err;
};

static enum result remove_entry(struct removal removal, const char *path, const char *home_path);

/* A deletion that home refuses loses nothing, so it must not hold the job's output. */
static enum result fail(const struct removal *removal, const char *home_path)
{
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return GONE;
    if (errno != EACCES && errno != EPERM && errno != EBUSY && errno != ENAMETOOLONG)
        return sr_fail(removal->err, "cannot remove \"%s\" at home: %m", home_path);
    sr_notice(removal->pass, "the job deleted \"%s\", but it stays at home: %m", home_path);
    return KEPT;
}

static enum result keep(const struct removal *removal, const char *home_path)
{
    if (removal->tell)
        sr_notice(removal->pass,
                  SR_CONFLICT "the job deleted \"%s\", but it changed at home, and is kept",
                  home_path);
    return KEPT;
}

static enum result keep_for_lack(struct sr_pass *pass)
{
    if (sr_is_news(pass, "deletions", "kept"))
        sr_notice(pass,
                  "not all that the job made goes to its place at home, so what it deleted stays");
    return KEPT;
}

/* The job may move the same file back, so it stops counting as sent before it goes. */
static enum result unlink_entry(const struct removal *removal, const char *path,
                                const char *home_path, int flags)
{
    struct sr_pass *pass = removal->pass;
    const struct sr_entry *known = sr_ledger_find(pass->ledger, path);
    struct sr_entry unsent = known ? *known : (struct sr_entry){0};
    unsent.local = (struct sr_stamp){0};
    if (known && sr_ledger_save(pass->ledger, &unsent, removal->err) < 0)
        return FAILED;
    if (unlinkat(pass->destination, home_path, flags) < 0)
        return errno == ENOTEMPTY || errno == EEXIST ? KEPT : fail(removal, home_path);
    pass->totals->has_replaced = true;
    return sr_ledger_forget(pass->ledger, path, removal->err) < 0 ? FAILED : GONE;
}

static enum result remove_contents(struct removal removal, const char *path, const char *home_path)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int directory =
        openat(removal.pass->destination, home_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return fail(&removal, home_path);
    enum result all = GONE;
    removal.depth++;
    sr_strv_foreach (name, &names) {
        SR_FREE char *child = sr_path_join(path, name);
        SR_FREE char *home_child = sr_path_join(home_path, name);
        if (!child || !home_child)
            return sr_fail_memory(removal.err);
        const struct sr_entry *entry = sr_ledger_find(removal.pass->ledger, child);
        bool is_spared = removal.spares_tree && entry && entry->is_seen;
        enum result one = is_spared ? KEPT : remove_entry(removal, child, home_child);
        if (one == FAILED)
            return FAILED;
        all = one == KEPT ? KEPT : all;
    }
    return all;
}

/* Files keep their ctime when their directory is moved, so those in a directory that may have
 * been moved here only look old. */
static enum result remove_directory(struct removal removal, const char *path, const char *home_path,
                                    const struct stat *there)
{
    struct sr_pass *pass = removal.pass;
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, path);
    bool is_ours = sr_is_directory_of(entry, there) && (entry->flags & SR_ENTRY_CREATED);
    if (removal.depth > SR_MAX_DEPTH || (removal.only_ours && !is_ours))
        return keep(&removal, home_path);
    if (!(entry = sr_open_directory(pass, path, home_path, there, removal.err)))
        return FAILED;
    unsigned doubts = SR_ENTRY_CREATED | (removal.depth ? SR_ENTRY_CHANGED : SR_ENTRY_MAY_BE_MOVED);
    removal.only_ours = entry->flags & doubts;
    enum result result = remove_contents(removal, path, home_path);
    if (result == GONE)
        result = entry->flags & SR_ENTRY_CHANGED
                     ? keep(&removal, home_path)
                     : unlink_entry(&removal, path, home_path, AT_REMOVEDIR);
    if (result != GONE)
        sr_close_directory(pass, entry, home_path);
    return result;
}

static enum result remove_entry(struct removal removal, const char *path, const char *home_path)
{
    const struct sr_entry *entry = sr_ledger_find(removal.pass->ledger, path);
    struct stat there;
    sr_progress();
    if (sr_home_stat(removal.pass, home_path, &there) < 0)
        return fail(&removal, home_path);
    if (removal.pass->keeps_deleted)
        return keep_for_lack(removal.pass);
    if (S_ISDIR(there.st_mode))
        return remove_directory(removal, path, home_path, &there);
    bool is_ours = sr_is_ours(removal.pass, entry, &there) &&
                   (removal.pass->plan->is_overlay || (entry->flags & SR_ENTRY_CREATED));
    bool is_old = !removal.only_ours && !sr_changed_at_home(removal.pass, &there);
    if (!is_ours && !is_old)
        return keep(&removal, home_path);
    if (sr_is_live_journal(removal.pass, home_path)) {
        sr_notice(removal.pass,
                  SR_CONFLICT
                  "the job deleted \"%s\", but a program at home uses it, and it is kept",
                  home_path);
        return KEPT;
    }
    if (sr_linked_begin(removal.pass, &there, false, removal.err) < 0)
        return FAILED;
    enum result result = unlink_entry(&removal, path, home_path, 0);
    sr_linked_left(removal.pass, &there, home_path);
    return result;
}

int sr_remove_old(struct sr_pass *pass, const struct sr_change *change, struct sr_error *err)
{
    const struct removal removal = {pass, .tell = pass->plan->is_overlay,
                                    .only_ours = change->parent->is_unseen, .err = err};
    return remove_entry(removal, change->path, change->home_path);
}

static int apply_deletion(struct sr_pass *pass, const struct sr_change *change,
                          struct sr_error *err)
{
    if (sr_remove_old(pass, change, err) < 0)
        return -1;
    struct sr_entry done = {change->path, .kind = SR_ENTRY_DELETION, .is_seen = true};
    return sr_ledger_save(pass->ledger, &done, err);
}

/* Overlayfs marks every new directory opaque, so newer files in it at home are no surprise. */
static int clear_opaque(struct sr_pass *pass, const struct sr_change *change, struct sr_error *err)
{
    const struct removal removal = {pass, .spares_tree = true, .err = err};
    if (change->is_unseen)
        return 0;
    return remove_contents(removal, change->path, change->home_path) < 0 ? -1 : 0;
}

static bool is_withdrawn(const struct sr_entry *entry)
{
    return entry && (entry->kind == SR_ENTRY_FILE || entry->kind == SR_ENTRY_DIRECTORY) &&
           !entry->is_seen && (entry->flags & SR_ENTRY_CREATED);
}

bool sr_has_withdrawn_files(const struct sr_pass *pass)
{
    for (size_t i = 0;
         !pass->has_deferred && !pass->defers_deletions && i < sr_ledger_count(pass->ledger); i++)
        if (is_withdrawn(sr_ledger_at(pass->ledger, i)))
            return true;
    return false;
}

/* What an earlier pass made at home and the job has since removed leaves no mark in its tree.
 * Directories go first, since what they hold may be out of reach until they are opened. */
static int withdraw(struct sr_pass *pass, const char *path, struct sr_error *err)
{
    const struct removal removal = {pass, .only_ours = true, .err = err};
    SR_FREE char *parent = sr_path_parent(path);
    SR_FREE char *home_path = sr_home_path_of(pass, path);
    if (!parent || !home_path)
        return sr_fail_memory(err);
    if (is_withdrawn(sr_ledger_find(pass->ledger, parent)) && withdraw(pass, parent, err) < 0)
        return -1;
    if (sr_ledger_find(pass->ledger, path) && remove_entry(removal, path, home_path) == FAILED)
        return -1;
    return sr_ledger_forget(pass->ledger, path, err);
}

bool sr_leaves_renamed_file(const struct sr_pass *pass)
{
    struct stat there;
    for (size_t i = 0; i < pass->changes.count; i++) {
        const struct sr_change *change = pass->changes.items[i];
        if (change->is_copied_up && !change->is_selected &&
            sr_home_stat(pass, change->path, &there) < 0)
            return true;
    }
    return false;
}

int sr_apply_deletions(struct sr_pass *pass, struct sr_error *err)
{
    for (size_t i = 0; i < pass->changes.count; i++) {
        const struct sr_change *change = pass->changes.items[i];
        if (!change->is_pending || !change->is_selected)
            continue;
        if (change->kind == SR_CHANGE_DELETION && apply_deletion(pass, change, err) < 0)
            return -1;
        if (change->is_opaque && clear_opaque(pass, change, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < sr_ledger_count(pass->ledger); i++) {
        const struct sr_entry *entry = sr_ledger_at(pass->ledger, i);
        if (is_withdrawn(entry) && withdraw(pass, entry->path, err) < 0)
            return -1;
    }
    return 0;
}
