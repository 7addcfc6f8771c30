/* Directories at home: made before their files go, and given their modes and times after. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/user.h"

static int take_second_name(struct sr_pass *pass, struct sr_change *change, const char *directory,
                            struct sr_entry *entry)
{
    char *name = sr_home_move_beside(pass, directory, change->home_path, pass->plan->node);
    if (!name)
        return -1;
    sr_notice(pass, "\"%s\" is taken at home; the directory from %s is \"%s\"", change->home_path,
              pass->plan->node, name);
    free(change->home_path);
    entry->home_path = change->home_path = name;
    return 0;
}

/* Clears what the job deleted from the place, and moves `directory` there or beside it. */
static int move_into_place(struct sr_pass *pass, struct sr_change *change, const char *directory,
                           struct sr_entry *entry, struct sr_error *err)
{
    bool may_clear = pass->plan->is_overlay || (entry->flags & SR_ENTRY_CREATED);
    if (may_clear && sr_remove_old(pass, change->path, change->home_path, true, err) < 0)
        return -1;
    if (sr_home_move(pass, directory, change->home_path) < 0 &&
        (errno != EEXIST || take_second_name(pass, change, directory, entry) < 0))
        return sr_fail(err, "%m");
    return 0;
}

/* Returns 1 if it was waiting under its parked name. */
static int finish_rename(struct sr_pass *pass, struct sr_change *change, struct sr_entry *entry,
                         struct sr_error *err)
{
    struct stat status;
    SR_FREE char *parked = sr_parked_name(pass, change);
    if (!parked || sr_home_stat(pass, parked, &status) < 0)
        return errno == ENOENT ? 0 : sr_fail(err, "%m");
    return move_into_place(pass, change, parked, entry, err) < 0 ? -1 : 1;
}

/* A job in scratch may write through a link that leads to a directory, as it would at home. */
static bool is_usable_directory(const struct sr_pass *pass, const char *path, struct stat *status)
{
    if (S_ISLNK(status->st_mode) && !pass->plan->is_overlay)
        return fstatat(pass->home, path, status, 0) == 0 && S_ISDIR(status->st_mode);
    return S_ISDIR(status->st_mode);
}

/* Returns 1 if it made the directory, and fills in its status. */
static int ensure_directory(struct sr_pass *pass, struct sr_change *change, struct sr_entry *entry,
                            struct stat *status, struct sr_error *err)
{
    bool made = change->parent && mkdirat(pass->home, change->home_path, S_IRWXU) == 0;
    if ((!made && change->parent && errno != EEXIST) ||
        sr_home_stat(pass, change->home_path, status) < 0)
        return sr_fail(err, "%m");
    if (is_usable_directory(pass, change->home_path, status))
        return made;
    SR_FREE char *temporary = sr_home_temporary(pass, change->home_path, "dir");
    if (!temporary || (mkdirat(pass->home, temporary, S_IRWXU) < 0 && errno != EEXIST))
        return sr_fail(err, "%m");
    if (move_into_place(pass, change, temporary, entry, err) < 0)
        return -1;
    return sr_home_stat(pass, change->home_path, status) < 0 ? sr_fail(err, "%m") : 1;
}

/* An overlay does not record the mode that a directory had. Where home's has changed in any way,
 * either side may have set it, and the stricter of the two is the safe choice. */
static mode_t first_mode(const struct sr_pass *pass, const struct sr_change *change, bool is_ours,
                         const struct stat *there)
{
    mode_t local = change->status.st_mode & ALLPERMS;
    mode_t home = there->st_mode & ALLPERMS;
    if (!pass->plan->is_overlay)
        return is_ours ? local | (home & S_ISGID) : home;
    if (!change->parent)
        return local == pass->plan->home_mode ? home : local;
    return is_ours || !sr_changed_at_home(pass, change->home_path, there) ? local : local & home;
}

static void decide_attributes(const struct sr_pass *pass, const struct sr_change *change,
                              bool is_ours, const struct stat *there, struct sr_entry *entry)
{
    mode_t local = change->status.st_mode & ALLPERMS;
    bool is_first = is_ours || entry->kind != SR_ENTRY_DIRECTORY;
    if (is_first)
        entry->home_mode = first_mode(pass, change, is_ours, there);
    else if (local != entry->local_mode && (change->parent || pass->plan->is_overlay))
        entry->home_mode = local;
    else if (entry->local.inode)
        entry->home_mode = there->st_mode & ALLPERMS;
    if (change->parent && (is_ours || !sr_changed_at_home(pass, change->home_path, there)))
        entry->flags |= SR_ENTRY_SETS_TIMES;
    entry->local_mode = local;
    entry->kind = SR_ENTRY_DIRECTORY;
    entry->local = (struct sr_stamp){0};
}

int sr_enter_directory(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, change->path);
    struct sr_entry entry = earlier ? *earlier : (struct sr_entry){.path = change->path};
    struct stat there;
    if (entry.kind != SR_ENTRY_DIRECTORY)
        entry.home_path = NULL;
    int renamed = change->is_renamed ? finish_rename(pass, change, &entry, err) : 0;
    int made = renamed < 0 ? -1 : ensure_directory(pass, change, &entry, &there, err);
    if (made < 0)
        return -1;
    if (made || entry.kind != SR_ENTRY_DIRECTORY)
        entry.flags = made ? SR_ENTRY_CREATED : 0;
    decide_attributes(pass, change, made || renamed, &there, &entry);
    entry.is_seen = true;
    if (sr_ledger_save(pass->ledger, &entry, err) < 0)
        return -1;
    /* Other jobs may be filling it too, so it gets its real mode now, but open to its owner. */
    mode_t open_mode = entry.home_mode | S_IRWXU;
    if (made && change->status.st_gid != sr_user_gid() &&
        fchownat(pass->home, change->home_path, -1, change->status.st_gid, 0) < 0)
        open_mode &= ~S_ISGID;
    if ((there.st_mode & ALLPERMS) != open_mode)
        fchmodat(pass->home, change->home_path, open_mode, 0);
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
    if (entry.flags & SR_ENTRY_SETS_TIMES)
        utimensat(pass->home, change->home_path, times, 0);
    if ((entry.home_mode & S_IRWXU) != S_IRWXU)
        fchmodat(pass->home, change->home_path, entry.home_mode, 0);
    if (!is_complete)
        return 0;
    entry.local = sr_stamp_of(&change->status);
    return sr_ledger_save(pass->ledger, &entry, err);
}
