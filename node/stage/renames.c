/* Directories that the job renamed in its overlay. Their old files were never copied, so home's
 * directory has to move, and its entries in the ledger with it. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/stage/pass.h"

/* How far a rename has got: the offset of its remark, whose home_path is the parked name. */
enum step {
    PLANNED,
    PARKED,
    DONE,
    SOURCE_GONE,
};

static char *key_of(const struct sr_change *change)
{
    return sr_format("/moving/%llu/%s", (unsigned long long)change->status.st_ino, change->path);
}

static const struct sr_entry *remark_of(const struct sr_pass *pass, const struct sr_change *change)
{
    SR_FREE char *key = key_of(change);
    return key ? sr_ledger_find(pass->ledger, key) : NULL;
}

static int save_step(struct sr_pass *pass, const struct sr_change *change, const char *parked,
                     enum step step, struct sr_error *err)
{
    SR_FREE char *key = key_of(change);
    const struct sr_entry remark = {key, parked, SR_ENTRY_REMARK, .offset = step};
    return key ? sr_ledger_save(pass->ledger, &remark, err) : sr_fail_memory(err);
}

bool sr_is_rename_done(const struct sr_pass *pass, const struct sr_change *change)
{
    const struct sr_entry *remark = remark_of(pass, change);
    return remark && remark->offset >= DONE;
}

static int fail(const struct sr_change *change, struct sr_error *err)
{
    return sr_fail(err, "cannot rename \"%s\" to \"%s\" at home: %m", change->origin, change->path);
}

/* Opens each directory from the top down to `path`. The highest that the user can write to is the
 * place to park in, since the job cannot have moved or removed it. Returns 0 if one is missing. */
static int open_way(struct sr_pass *pass, const char *path, char **parking, struct sr_error *err)
{
    struct stat there;
    SR_FREE char *parent = sr_path_parent(path);
    if (!parent)
        return sr_fail_memory(err);
    int found = sr_equal(path, ".") ? 1 : open_way(pass, parent, parking, err);
    if (found <= 0)
        return found;
    if (!*parking && !sr_equal(path, ".") &&
        faccessat(pass->destination, parent, W_OK, AT_EACCESS) == 0)
        *parking = SR_TAKE(parent);
    if (sr_home_stat(pass, path, &there) < 0)
        return errno == ENOENT ? 0 : sr_fail(err, "cannot reach \"%s\" at home: %m", path);
    if (!S_ISDIR(there.st_mode))
        return 0;
    return sr_open_directory(pass, path, path, &there, err) ? 1 : -1;
}

static int give_up(struct sr_pass *pass, const struct sr_change *change, struct sr_error *err)
{
    sr_notice(pass, SR_CONFLICT "\"%s\" is gone from home, so \"%s\" has only what the job wrote",
              change->origin, change->path);
    if (sr_ledger_move(pass->ledger, change->origin, NULL, err) < 0 ||
        sr_ledger_move(pass->ledger, change->path, NULL, err) < 0)
        return -1;
    return save_step(pass, change, NULL, SOURCE_GONE, err);
}

static int move_to_parking(struct sr_pass *pass, const struct sr_change *change,
                           struct sr_error *err)
{
    SR_FREE char *parking = NULL;
    int found = pass->is_home_replaced ? 0 : open_way(pass, change->origin, &parking, err);
    if (found <= 0)
        return found < 0 ? -1 : give_up(pass, change, err);
    SR_FREE char *suffix = sr_format("%llu", (unsigned long long)change->status.st_ino);
    SR_FREE char *name = suffix ? sr_home_temporary(pass, "", suffix) : NULL;
    SR_FREE char *parked = name ? sr_path_join(parking ? parking : ".", name) : NULL;
    if (!parked)
        return sr_fail_memory(err);
    if (save_step(pass, change, parked, PLANNED, err) < 0)
        return -1;
    pass->totals->has_replaced = true;
    return renameat(pass->destination, change->origin, pass->destination, parked) < 0
               ? fail(change, err)
               : 0;
}

static int park(struct sr_pass *pass, const struct sr_change *change, struct sr_error *err)
{
    struct stat status;
    const struct sr_entry *remark = remark_of(pass, change);
    bool has_moved = remark && (remark->offset != PLANNED ||
                                sr_home_stat(pass, remark->home_path, &status) == 0);
    if (remark && !has_moved && errno != ENOENT)
        return fail(change, err);
    if (!has_moved && move_to_parking(pass, change, err) < 0)
        return -1;
    if (!(remark = remark_of(pass, change)))
        return sr_fail_memory(err);
    /* Its old files may now be under a name that the job has deleted. */
    pass->keeps_deleted |= remark->offset == SOURCE_GONE;
    if (remark->offset != PLANNED)
        return 0;
    if (sr_ledger_move(pass->ledger, change->origin, remark->home_path, err) < 0)
        return -1;
    return save_step(pass, change, remark->home_path, PARKED, err);
}

/* A source inside another must leave first, while its path still holds. */
static int longest_origin_first(const void *a, const void *b)
{
    size_t a_length = strlen((*(struct sr_change *const *)a)->origin);
    size_t b_length = strlen((*(struct sr_change *const *)b)->origin);
    return (a_length < b_length) - (a_length > b_length);
}

int sr_park_renamed(struct sr_pass *pass, struct sr_error *err)
{
    SR_FREE struct sr_change **renamed = calloc(pass->changes.count, sizeof(void *));
    size_t count = 0;
    if (!renamed)
        return sr_fail_memory(err);
    for (size_t i = 0; pass->plan->is_final && i < pass->changes.count; i++)
        if (pass->changes.items[i]->is_renamed)
            renamed[count++] = pass->changes.items[i];
    qsort(renamed, count, sizeof(void *), longest_origin_first);
    for (size_t i = 0; i < count; i++)
        if (park(pass, renamed[i], err) < 0)
            return -1;
    return 0;
}

/* Clears what the job deleted from the place, and moves the directory there or beside it. */
static int leave_parking(struct sr_pass *pass, struct sr_change *change, const char *parked,
                         struct sr_error *err)
{
    const struct sr_entry *known = sr_ledger_find(pass->ledger, parked);
    struct sr_entry entry = known ? *known : (struct sr_entry){parked, .kind = SR_ENTRY_DIRECTORY};
    int kept = sr_remove_old(pass, change, err);
    if (kept < 0 || (kept && sr_name_directory_anew(pass, change, err) < 0))
        return -1;
    entry.home_path = kept ? sr_path_name(change->home_path) : NULL;
    if (sr_ledger_save(pass->ledger, &entry, err) < 0 ||
        sr_ledger_move(pass->ledger, change->path, NULL, err) < 0)
        return -1;
    return sr_home_move(pass, parked, change->home_path) < 0 ? fail(change, err) : 0;
}

int sr_finish_rename(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    struct stat status;
    const struct sr_entry *remark = remark_of(pass, change);
    if (!remark || remark->offset != PARKED)
        return 0;
    const char *parked = remark->home_path;
    bool is_waiting = sr_home_stat(pass, parked, &status) == 0;
    if (!is_waiting && errno != ENOENT)
        return fail(change, err);
    if ((is_waiting && leave_parking(pass, change, parked, err) < 0) ||
        sr_ledger_move(pass->ledger, parked, change->path, err) < 0)
        return -1;
    return save_step(pass, change, parked, DONE, err);
}
