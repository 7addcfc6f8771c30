/* Gives the job's version of a file its name at home, and loses no other version doing so. */
#include <fcntl.h>
#include <inttypes.h>

#include "lib/util/hash.h"
#include "lib/util/text.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/path.h"
#include "plugin/node/stage/user.h"

enum {
    MAX_TRIES = 5,
    STALE_CLAIM_SECONDS = 300
};

enum outcome {
    FAILED = -1,
    PLACED,
    TRY_AGAIN, /* home has changed under us */
    CLASHES,
};

struct placing {
    struct sr_pass *pass;
    const struct sr_change *change;
    int local;
    const char *target;
    char *temporary; /* until it has its name */
    char *second_name;
    struct sr_entry entry;
    bool is_ours; /* what is at the target is this job's to replace or delete later */
};

static void placing_clear(struct placing *placing)
{
    int cause = errno;
    if (placing->temporary)
        unlinkat(placing->pass->home, placing->temporary, 0);
    free(placing->temporary);
    free(placing->second_name);
    errno = cause;
}

static enum outcome placed(struct placing *placing)
{
    free(SR_TAKE(placing->temporary));
    placing->is_ours = true;
    return PLACED;
}

static enum outcome create(struct placing *placing)
{
    if (sr_home_move(placing->pass, placing->temporary, placing->target) < 0)
        return errno == EEXIST ? TRY_AGAIN : FAILED;
    placing->entry.flags |= SR_ENTRY_CREATED;
    return placed(placing);
}

static bool is_stale_claim(const struct placing *placing, const char *claim)
{
    struct stat theirs, ours;
    return sr_home_stat(placing->pass, claim, &theirs) == 0 &&
           sr_home_stat(placing->pass, placing->temporary, &ours) == 0 &&
           ours.st_ctime - theirs.st_ctime > STALE_CLAIM_SECONDS;
}

/* Two jobs may set out to replace one old version at the same moment. Each first moves its own to
 * a name made from the old one, which only one of them can take. */
static enum outcome replace(struct placing *placing, const struct stat *old)
{
    const struct sr_pass *pass = placing->pass;
    const char *target = placing->target;
    const char *name = sr_path_name(target);
    struct sr_stamp stamp = sr_stamp_of(old);
    struct stat now;
    SR_FREE char *claim = sr_format("%.*s.sregion-%" PRIx64 "-%" PRIx64 ".claim",
                                    (int)(name - target), target, sr_hash(name), stamp.changed);
    if (!claim || sr_home_move(pass, placing->temporary, claim) < 0) {
        if (errno != EEXIST)
            return FAILED;
        return is_stale_claim(placing, claim) && unlinkat(pass->home, claim, 0) == 0 ? TRY_AGAIN
                                                                                     : CLASHES;
    }
    free(placing->temporary);
    placing->temporary = SR_TAKE(claim);
    if (sr_home_stat(pass, target, &now) < 0 || !sr_stamp_matches(&stamp, &now))
        return TRY_AGAIN;
    pass->totals->has_replaced = true;
    return renameat(pass->home, placing->temporary, pass->home, target) < 0 ? FAILED
                                                                            : placed(placing);
}

/* A job in scratch never saw the file, so it cannot have meant to lose it. */
static enum outcome set_previous_aside(const struct placing *placing)
{
    SR_FREE char *aside =
        sr_home_move_beside(placing->pass, placing->target, placing->target, "previous");
    if (aside)
        sr_notice(placing->pass, "\"%s\" was at home already; that version is now \"%s\"",
                  placing->target, aside);
    return aside || errno == ENOENT ? TRY_AGAIN : FAILED;
}

static enum outcome replace_directory(const struct placing *placing, struct sr_error *err)
{
    if (!placing->pass->plan->is_overlay && !(placing->entry.flags & SR_ENTRY_CREATED))
        return CLASHES;
    int kept = sr_remove_old(placing->pass, placing->change->path, placing->target, true, err);
    return kept < 0 ? FAILED : kept ? CLASHES : TRY_AGAIN;
}

static enum outcome try_to_place(struct placing *placing, struct sr_error *err)
{
    const struct sr_pass *pass = placing->pass;
    struct stat there;
    if (sr_home_stat(pass, placing->target, &there) < 0)
        return errno == ENOENT ? create(placing) : FAILED;
    if (S_ISDIR(there.st_mode))
        return replace_directory(placing, err);
    bool is_old = !sr_changed_at_home(pass, placing->target, &there);
    if (sr_stamp_matches(&placing->entry.home, &there) || (is_old && pass->plan->is_overlay))
        return replace(placing, &there);
    if (sr_is_same_version(pass, placing->change, placing->local, placing->target, &there))
        return is_old ? replace(placing, &there) : PLACED;
    return is_old ? set_previous_aside(placing) : CLASHES;
}

static enum outcome keep_both(struct placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    const char *usual = placing->change->home_path;
    placing->second_name = sr_home_move_beside(pass, placing->temporary, usual, pass->plan->node);
    if (!placing->second_name)
        return FAILED;
    sr_notice(pass, "\"%s\" changed at home while the job ran; the version from %s is \"%s\"",
              usual, pass->plan->node, placing->second_name);
    placing->target = placing->entry.home_path = placing->second_name;
    placing->entry.flags |= SR_ENTRY_CREATED;
    return placed(placing);
}

/* Opening a file for writing brings it into the overlay, even if nothing is then written. */
static bool is_there_already(struct placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    const struct sr_change *change = placing->change;
    struct stat there;
    if (sr_home_stat(pass, placing->target, &there) < 0 ||
        sr_nanoseconds(there.st_mtim) != sr_nanoseconds(change->status.st_mtim) ||
        (there.st_mode & ALLPERMS) != sr_version_mode(change) ||
        (there.st_gid != change->status.st_gid && pass->plan->is_overlay) ||
        !sr_is_same_version(pass, change, placing->local, placing->target, &there))
        return false;
    placing->is_ours = sr_stamp_matches(&placing->entry.home, &there) ||
                       sr_changed_at_home(pass, placing->target, &there);
    return true;
}

static int record(struct placing *placing, struct sr_error *err)
{
    const struct stat *sent = &placing->change->status;
    struct sr_entry *entry = &placing->entry;
    struct stat there;
    bool is_still_ours = placing->is_ours &&
                         sr_home_stat(placing->pass, placing->target, &there) == 0 &&
                         there.st_size == sent->st_size;
    entry->path = placing->change->path;
    entry->kind = SR_ENTRY_FILE;
    entry->flags &= SR_ENTRY_CREATED;
    entry->local = sr_stamp_of(sent);
    entry->home = is_still_ours ? sr_stamp_of(&there) : (struct sr_stamp){0};
    entry->sent_bytes = sent->st_size;
    entry->is_seen = true;
    placing->pass->totals->has_sent = true;
    return sr_ledger_save(placing->pass->ledger, entry, err);
}

/* The kernel grants a read lease only on a file that nobody has open for writing. */
static bool is_being_written(int local, const struct stat *before)
{
    SR_AS_ROOT;
    struct sr_stamp stamp = sr_stamp_of(before);
    struct stat now;
    if (local < 0)
        return false;
    if (fcntl(local, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN)
        return true;
    fcntl(local, F_SETLEASE, F_UNLCK);
    return fstat(local, &now) < 0 || !sr_stamp_matches(&stamp, &now);
}

/* Half a checkpoint must not take the place of a whole one. */
static bool must_wait(struct sr_pass *pass, const struct sr_change *change, int local)
{
    bool waits = !pass->plan->is_final && is_being_written(local, &change->status);
    pass->has_deferred |= waits;
    return waits;
}

static int place(struct sr_pass *pass, const struct sr_change *change, int local,
                 struct sr_error *err)
{
    const struct sr_entry *earlier = sr_entry_of(pass, change);
    SR_CLEANUP(placing_clear)
    struct placing placing = {.pass = pass, .change = change, .local = local};
    if (earlier)
        placing.entry = *earlier;
    placing.target = placing.entry.home_path ? placing.entry.home_path : change->home_path;
    if (is_there_already(&placing))
        return record(&placing, err);
    if (!(placing.temporary = sr_write_version(pass, change, local, placing.target)))
        return sr_fail(err, "%m");
    if (must_wait(pass, change, local))
        return 0;
    enum outcome outcome = TRY_AGAIN;
    for (int try = 0; try < MAX_TRIES && outcome == TRY_AGAIN; try++)
        outcome = try_to_place(&placing, err);
    if (outcome == CLASHES || outcome == TRY_AGAIN)
        outcome = keep_both(&placing);
    return outcome == FAILED ? sr_fail(err, "%m") : record(&placing, err);
}

int sr_place_file(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    if (change->kind == SR_CHANGE_LINK)
        return place(pass, change, -1, err);
    SR_CLOSE int local = sr_change_open(pass->tree, change);
    if (local < 0 && errno == ENOENT) {
        pass->has_deferred = true;
        return 0;
    }
    if (local < 0)
        return sr_fail(err, "cannot read it on local disk: %m");
    if (must_wait(pass, change, local))
        return 0;
    int merged = sr_merge_appends(pass, change, local, err);
    return merged <= 0 ? merged : place(pass, change, local, err);
}
