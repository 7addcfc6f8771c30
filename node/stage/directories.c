/* Directories at home: made before their files go, and given their modes and times after. */
#include <fcntl.h>

#include "lib/util/hash.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/stage/opens.h"
#include "node/stage/pass.h"

enum {
    NO_MODE = ALLPERMS + 1, /* the local_mode of a directory that no pass has entered */
    MAX_TRIES = 5
};

/* An entry without an inode was saved just before its mkdir. */
bool sr_is_directory_of(const struct sr_entry *entry, const struct stat *there)
{
    return entry && entry->kind == SR_ENTRY_DIRECTORY && !(entry->flags & SR_ENTRY_STAGED_IN) &&
           (!entry->home.inode || entry->home.inode == there->st_ino);
}

static struct sr_entry first_sight(const struct sr_pass *pass, const char *path,
                                   const struct sr_entry *earlier, const struct stat *there)
{
    struct sr_entry entry = {path, .kind = SR_ENTRY_DIRECTORY, .local_mode = NO_MODE};
    if (earlier && earlier->kind == SR_ENTRY_DIRECTORY && (earlier->flags & SR_ENTRY_STAGED_IN))
        entry.local_mode = earlier->local_mode;
    if (sr_changed_at_home(pass, there))
        entry.flags = SR_ENTRY_CHANGED;
    if (entry.flags && sr_nanoseconds(there->st_ctim) != sr_nanoseconds(there->st_mtim))
        entry.flags |= SR_ENTRY_MAY_BE_MOVED;
    return entry;
}

struct sr_entry *sr_open_directory(struct sr_pass *pass, const char *path, const char *home_path,
                                   const struct stat *there, struct sr_error *err)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, path);
    const char *name = sr_path_name(home_path);
    struct sr_entry entry =
        sr_is_directory_of(earlier, there) ? *earlier : first_sight(pass, path, earlier, there);
    /* Unless an unfinished pass has left it open, its mode is the true one. */
    if (!entry.home.inode || entry.local.inode)
        entry.home_mode = there->st_mode & ALLPERMS;
    entry.home_path = sr_equal(name, sr_path_name(path)) ? NULL : name;
    entry.home = sr_stamp_of(there);
    entry.local = (struct sr_stamp){0};
    if (sr_ledger_save(pass->ledger, &entry, err) < 0)
        return NULL;
    if ((there->st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(pass->destination, home_path, (there->st_mode & ALLPERMS) | S_IRWXU, 0);
    return sr_ledger_find(pass->ledger, path);
}

void sr_close_directory(const struct sr_pass *pass, const struct sr_entry *entry,
                        const char *home_path)
{
    if ((entry->home_mode & S_IRWXU) != S_IRWXU)
        fchmodat(pass->destination, home_path, entry->home_mode, 0);
}

int sr_name_directory_anew(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    SR_FREE char *usual = sr_path_join(change->parent->home_path, sr_path_name(change->path));
    char *name = usual ? sr_home_free_name(pass, usual, pass->plan->node) : NULL;
    if (!name)
        return sr_fail(err, "%m");
    sr_notice(pass, SR_CONFLICT "\"%s\" is taken at home; the directory from %s is \"%s\"", usual,
              pass->plan->node, name);
    free(change->home_path);
    change->home_path = name;
    return 0;
}

/* Other jobs may be filling it too, so it starts with its real mode, but open to its owner. */
static int make_directory(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    const char *name = sr_path_name(change->home_path);
    struct sr_entry entry = {change->path, sr_equal(name, sr_path_name(change->path)) ? NULL : name,
                             SR_ENTRY_DIRECTORY, SR_ENTRY_CREATED, .local_mode = NO_MODE};
    if (sr_ledger_save(pass->ledger, &entry, err) < 0)
        return -1;
    mode_t saved, requested = sr_begin_creating(pass, change, &saved);
    mode_t mode = (requested ? requested : change->status.st_mode & ALLPERMS) | S_IRWXU;
    change->is_made = mkdirat(pass->destination, change->home_path, mode) == 0;
    if (requested)
        umask(saved);
    if (change->is_made)
        return 0;
    return errno == EEXIST ? sr_ledger_forget(pass->ledger, change->path, err) : sr_fail(err, "%m");
}

/* A job in scratch may write through a link that leads to a directory, as it would at home. But
 * not through a link of its own, which it has now replaced. */
static bool is_usable_directory(const struct sr_pass *pass, const struct sr_change *change,
                                struct stat *there)
{
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, change->path);
    if (S_ISLNK(there->st_mode) && !pass->plan->is_overlay &&
        !(entry && sr_stamp_matches(&entry->home, there)))
        return fstatat(pass->destination, change->home_path, there, 0) == 0 &&
               S_ISDIR(there->st_mode);
    return S_ISDIR(there->st_mode);
}

static int make_way(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    int kept = sr_remove_old(pass, change, err);
    return kept > 0 ? sr_name_directory_anew(pass, change, err) : kept;
}

static int ensure_directory(struct sr_pass *pass, struct sr_change *change, struct stat *there,
                            struct sr_error *err)
{
    /* In a directory that we have just made, a look first would only hold up the others' mkdir. */
    if (change->parent && change->parent->is_made && !sr_ledger_find(pass->ledger, change->path) &&
        make_directory(pass, change, err) < 0)
        return -1;
    for (int try = 0; try < MAX_TRIES; try++) {
        bool exists = sr_home_stat(pass, change->home_path, there) == 0;
        if (!exists && (errno != ENOENT || !change->parent))
            return sr_fail(err, "%m");
        if (exists && is_usable_directory(pass, change, there))
            return 0;
        if ((exists ? make_way(pass, change, err) : make_directory(pass, change, err)) < 0)
            return -1;
    }
    return sr_fail(err, "it keeps changing at home");
}

/* An overlay does not record the mode that a directory had. Where home's has changed in any way,
 * either side may have set it, and the stricter of the two is the safe choice. */
static mode_t first_mode(const struct sr_pass *pass, const struct sr_change *change,
                         const struct sr_entry *entry)
{
    mode_t local = change->status.st_mode & ALLPERMS;
    mode_t home = entry->home_mode;
    if ((entry->flags & SR_ENTRY_CREATED) && sr_requested_mode(pass->appends, change) &&
        (local & S_IRWXU) == S_IRWXU)
        return home | (local & ~ACCESSPERMS);
    if (!pass->plan->is_overlay)
        return entry->flags & SR_ENTRY_CREATED ? local | (home & S_ISGID) : home;
    if (!change->parent)
        return local == pass->plan->destination_mode ? home : local;
    return entry->flags & SR_ENTRY_CHANGED ? local & home : local;
}

/* An overlay's copy has the ACL that home had earlier, which must not undo a later one there. The
 * top of scratch stands for no directory in particular. */
static bool has_new_attributes(const struct sr_pass *pass, const struct sr_change *change,
                               struct sr_entry *entry)
{
    const struct sr_attributes *own = &change->attributes;
    uint64_t hash = own->length ? sr_hash_bytes(own->bytes, own->length) : 0;
    bool is_made = entry->local_mode == NO_MODE && (entry->flags & SR_ENTRY_CREATED);
    bool is_new = hash && hash != entry->tail_hash && !(is_made && change->has_only_inherited);
    bool may_be_outdated = pass->plan->is_overlay && change->parent && !change->is_opaque &&
                           entry->local_mode == NO_MODE && (entry->flags & SR_ENTRY_MAY_BE_MOVED);
    entry->tail_hash = hash;
    return is_new && !may_be_outdated && (change->parent || pass->plan->is_overlay);
}

static int set_attributes(struct sr_pass *pass, const struct sr_change *change,
                          struct sr_entry entry, const struct stat *there, struct sr_error *err)
{
    mode_t local = change->status.st_mode & ALLPERMS;
    gid_t group = change->status.st_gid;
    bool is_first = entry.local_mode == NO_MODE;
    bool gives_attributes = has_new_attributes(pass, change, &entry);
    if (is_first)
        entry.home_mode = first_mode(pass, change, &entry);
    else if (local != entry.local_mode && (change->parent || pass->plan->is_overlay))
        entry.home_mode = local;
    entry.local_mode = local;
    if (is_first && (entry.flags & SR_ENTRY_CREATED) && group != sr_user_gid() &&
        fchownat(pass->destination, change->home_path, -1, group, 0) < 0)
        entry.home_mode &= ~S_ISGID;
    SR_FREE char *path = sr_home_proc_path(pass, change->home_path);
    if (gives_attributes && (!path || sr_give_attributes(pass, change, path, &change->attributes,
                                                         &entry.home_mode) < 0))
        return sr_fail(err, "%m");
    if (sr_ledger_save(pass->ledger, &entry, err) < 0)
        return -1;
    if (gives_attributes || ((there->st_mode & ALLPERMS) | S_IRWXU) != (entry.home_mode | S_IRWXU))
        fchmodat(pass->destination, change->home_path, entry.home_mode | S_IRWXU, 0);
    return 0;
}

/* Files keep their ctime when their directory is moved. So where the job made a directory, old
 * files at home may be ones that it deleted, or ones that someone has brought there since. */
static bool is_unseen(const struct sr_pass *pass, const struct sr_change *change, unsigned flags)
{
    if (!pass->plan->is_overlay || pass->keeps_replaced || change->is_swapped ||
        (flags & SR_ENTRY_CREATED))
        return true;
    if (!change->is_opaque)
        return false;
    return change->parent->is_unseen ||
           (flags & (change->parent->is_opaque ? SR_ENTRY_CHANGED : SR_ENTRY_MAY_BE_MOVED));
}

static int take_earlier_name(const struct sr_pass *pass, struct sr_change *change,
                             struct sr_error *err)
{
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, change->path);
    if (!entry || entry->kind != SR_ENTRY_DIRECTORY || !entry->home_path)
        return 0;
    free(change->home_path);
    change->home_path = sr_path_join(change->parent->home_path, entry->home_path);
    return change->home_path ? 0 : sr_fail_memory(err);
}

int sr_enter_directory(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    struct stat there;
    if (change->is_too_deep)
        return sr_fail(err, "it is " SR_TOO_DEEP);
    if ((change->is_renamed && sr_finish_rename(pass, change, err) < 0) ||
        take_earlier_name(pass, change, err) < 0 || ensure_directory(pass, change, &there, err) < 0)
        return -1;
    const struct sr_entry *entry =
        sr_open_directory(pass, change->path, change->home_path, &there, err);
    if (!entry || set_attributes(pass, change, *entry, &there, err) < 0)
        return -1;
    change->is_unseen = is_unseen(pass, change, entry->flags);
    change->home_inode = there.st_ino;
    change->is_entered = true;
    return 0;
}

/* Failures here are passed over: the directory may be someone else's, or a workflow manager that
 * has seen its marker may have removed it already. */
int sr_leave_directory(struct sr_pass *pass, const struct sr_change *change, bool is_complete,
                       struct sr_error *err)
{
    const struct timespec times[] = {change->status.st_atim, change->status.st_mtim};
    struct sr_entry entry = *sr_ledger_find(pass->ledger, change->path);
    if (change->parent && !(entry.flags & SR_ENTRY_CHANGED))
        utimensat(pass->destination, change->home_path, times, 0);
    sr_close_directory(pass, &entry, change->home_path);
    if (!is_complete)
        return 0;
    entry.flags = (entry.flags & ~SR_ENTRY_WAITS) |
                  (pass->has_deferred || pass->defers_deletions ? SR_ENTRY_WAITS : 0);
    entry.local = sr_stamp_of(&change->status);
    return sr_ledger_save(pass->ledger, &entry, err);
}
