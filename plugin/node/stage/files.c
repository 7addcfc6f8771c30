/* Gives the job's version of a file its name at home, and loses no other version doing so. */
#include <fcntl.h>
#include <time.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/path.h"
#include "plugin/node/stage/user.h"

enum { MAX_TRIES = 5, STALE_CLAIM_SECONDS = 300, LONGEST_TICK_NS = 20000000 };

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
    char *target;
    char *temporary; /* until it has its name */
    struct sr_stamp written;
    struct sr_entry entry;
    bool meets_another_user;
    struct sr_error *err;
};

static void placing_clear(struct placing *placing)
{
    if (placing->temporary)
        unlinkat(placing->pass->home, placing->temporary, 0);
    free(placing->temporary);
    free(placing->target);
}

static enum outcome fail(const struct placing *placing)
{
    return sr_fail(placing->err, "%m");
}

static int note(const struct placing *placing, int64_t claimed, bool creates)
{
    const struct sr_attempt attempt = {placing->target, placing->written, claimed, creates,
                                       sr_turn_part(placing->change->turn)};
    return sr_attempt_note(placing->pass, placing->change->path, &attempt, placing->err);
}

/* From here on, the file is this job's to replace or delete, until someone changes it. */
static enum outcome placed(struct placing *placing)
{
    struct stat there;
    sr_turn_pass(placing->change->turn);
    free(SR_TAKE(placing->temporary));
    if (sr_home_stat(placing->pass, placing->target, &there) == 0 &&
        sr_is_as_written(&placing->written, &there))
        placing->entry.home = sr_stamp_of(&there);
    return PLACED;
}

static enum outcome create(struct placing *placing)
{
    if (note(placing, 0, true) < 0)
        return FAILED;
    int has_both_names = sr_home_name(placing->pass, placing->temporary, placing->target);
    if (has_both_names < 0)
        return errno == EEXIST ? TRY_AGAIN : fail(placing);
    sr_turn_pass(placing->change->turn);
    if (has_both_names && unlinkat(placing->pass->home, placing->temporary, 0) < 0)
        return fail(placing);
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

static enum outcome overwrite(struct placing *placing, const char *claim)
{
    if (renameat(placing->pass->home, claim, placing->pass->home, placing->target) < 0)
        return fail(placing);
    placing->pass->totals->has_replaced = true;
    return placed(placing);
}

/* A job in scratch never saw the file, so it cannot have meant to lose it. Each notice comes
 * before its deed, so that a kill can repeat it but not lose it. */
static enum outcome set_previous_aside(const struct placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    SR_FREE char *aside = sr_home_free_name(pass, placing->target, "previous");
    if (!aside)
        return fail(placing);
    sr_notice(pass, "\"%s\" was at home already; that version is now \"%s\"", placing->target,
              aside);
    if (renameat(pass->home, placing->target, pass->home, aside) < 0 && errno != ENOENT)
        return fail(placing);
    return TRY_AGAIN;
}

/* Two jobs may set out to replace one old version at the same moment. Each first moves its own to
 * a name made from the old one, which only one of them can take. */
static enum outcome replace(struct placing *placing, const struct stat *old, bool keeps_old)
{
    struct sr_pass *pass = placing->pass;
    struct sr_stamp stamp = sr_stamp_of(old);
    struct stat now;
    SR_FREE char *claim = sr_home_claim(placing->target, stamp.changed);
    if (note(placing, stamp.changed, false) < 0)
        return FAILED;
    if (!claim)
        return sr_fail_memory(placing->err);
    if (sr_home_move(pass, placing->temporary, claim) < 0) {
        if (errno != EEXIST)
            return fail(placing);
        return is_stale_claim(placing, claim) && unlinkat(pass->home, claim, 0) == 0 ? TRY_AGAIN
                                                                                     : CLASHES;
    }
    bool is_same = sr_home_stat(pass, placing->target, &now) == 0 && sr_stamp_matches(&stamp, &now);
    enum outcome outcome = TRY_AGAIN;
    if (is_same)
        outcome = keeps_old ? set_previous_aside(placing) : overwrite(placing, claim);
    if (outcome != PLACED && renameat(pass->home, claim, pass->home, placing->temporary) < 0)
        return fail(placing);
    return outcome;
}

static enum outcome replace_directory(const struct placing *placing)
{
    if (!sr_equal(placing->target, placing->change->home_path))
        return CLASHES;
    int kept = sr_remove_old(placing->pass, placing->change, placing->err);
    return kept < 0 ? FAILED : kept ? CLASHES : TRY_AGAIN;
}

/* A new file may be one that we sent under another name, and that another lane is replacing. */
static enum outcome leave_equal(const struct placing *placing, const struct stat *there)
{
    struct sr_stamp stamp = sr_stamp_of(there);
    struct stat now;
    if (sr_stamp_matches(&placing->entry.home, there) || !sr_changed_at_home(placing->pass, there))
        return PLACED;
    sr_turn_await_rest(placing->change->turn);
    if (sr_home_stat(placing->pass, placing->target, &now) < 0 || !sr_stamp_matches(&stamp, &now))
        return TRY_AGAIN;
    return sr_rely_on(placing->pass, there, placing->err) < 0 ? FAILED : PLACED;
}

/* An overlay has checked the job's right to replace what it saw. In scratch nothing has, and the
 * right to the directory alone would let us move a colleague's file. */
static bool is_another_users(const struct placing *placing, const struct stat *there)
{
    return placing->change->parent->is_unseen && there->st_uid != sr_user_uid() &&
           !(placing->entry.flags & SR_ENTRY_CREATED) &&
           (S_ISLNK(there->st_mode) ||
            faccessat(placing->pass->home, placing->target, W_OK, AT_EACCESS) < 0);
}

static enum outcome try_to_place(struct placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    struct stat there;
    if (sr_home_stat(pass, placing->target, &there) < 0)
        return errno == ENOENT ? create(placing) : fail(placing);
    if (S_ISDIR(there.st_mode))
        return replace_directory(placing);
    placing->meets_another_user = is_another_users(placing, &there);
    bool is_old = !placing->meets_another_user && !sr_changed_at_home(pass, &there);
    bool is_ours = !placing->meets_another_user &&
                   sr_is_ours(pass, sr_ledger_find(pass->ledger, placing->change->path), &there);
    if (is_ours || (is_old && !placing->change->parent->is_unseen))
        return replace(placing, &there, false);
    if (sr_is_same_version(pass, placing->change, placing->local, placing->target, &there))
        return is_old ? replace(placing, &there, false) : leave_equal(placing, &there);
    return is_old ? replace(placing, &there, true) : CLASHES;
}

static enum outcome keep_both(struct placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    const char *usual = placing->change->home_path;
    free(placing->target);
    if (!(placing->target = sr_home_free_name(pass, usual, pass->plan->node)))
        return fail(placing);
    sr_notice(pass, "\"%s\" %s; the version from %s is \"%s\"", usual,
              placing->meets_another_user ? "at home is another user's"
                                          : "changed at home while the job ran",
              pass->plan->node, placing->target);
    enum outcome outcome = create(placing);
    return outcome == TRY_AGAIN ? fail(placing) : outcome;
}

/* Opening a file for writing brings it into the overlay, even if nothing is then written. */
static bool is_there_already(const struct placing *placing, const struct stat *there)
{
    const struct sr_pass *pass = placing->pass;
    const struct sr_change *change = placing->change;
    return sr_nanoseconds(there->st_mtim) == sr_nanoseconds(change->status.st_mtim) &&
           (there->st_mode & ALLPERMS) == sr_version_mode(change) &&
           (there->st_gid == change->status.st_gid || !pass->plan->is_overlay) &&
           sr_is_same_version(pass, change, placing->local, placing->target, there);
}

static int record(struct placing *placing)
{
    const struct sr_change *change = placing->change;
    struct sr_entry *entry = &placing->entry;
    if (!sr_equal(placing->target, change->home_path))
        entry->home_path = sr_path_name(placing->target);
    entry->local = sr_stamp_of(&change->status);
    entry->sent_bytes = change->status.st_size;
    placing->pass->totals->has_sent = true;
    if (sr_ledger_save(placing->pass->ledger, entry, placing->err) < 0)
        return -1;
    return sr_attempt_end(placing->pass, change->path, placing->err);
}

/* Half a checkpoint must not take the place of a whole one. */
bool sr_must_wait(struct sr_pass *pass, const struct sr_change *change, int local)
{
    bool waits = !pass->plan->is_final && local >= 0 && sr_change_is_being_written(change, local);
    if (waits)
        pass->has_deferred = true;
    return waits;
}

/* A write in the same tick of the clock as the last one may leave the ctime as it is. If it came
 * after we had read the file, no later pass would know. */
static void outwait_tick(const struct stat *status)
{
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0; sr_sleep_ms(1)) {
        int64_t ahead = sr_nanoseconds(status->st_ctim) - sr_nanoseconds(now);
        if (ahead < 0 || ahead > LONGEST_TICK_NS)
            return;
    }
}

static int write_temporary(struct placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    struct statx status;
    if (note(placing, 0, false) < 0)
        return -1;
    placing->temporary = sr_write_version(pass, placing->change, placing->local, placing->target,
                                          sr_turn_part(placing->change->turn));
    /* NFS knows these three already, and would go and ask for the rest. */
    if (!placing->temporary || statx(pass->home, placing->temporary, AT_SYMLINK_NOFOLLOW,
                                     STATX_INO | STATX_SIZE | STATX_MTIME, &status) < 0)
        return fail(placing);
    const struct timespec mtime = {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec};
    placing->written =
        (struct sr_stamp){status.stx_ino, (int64_t)status.stx_size, sr_nanoseconds(mtime)};
    return 0;
}

/* In a directory that we made, a new name is not worth a look: if it is taken, create() says so. */
static bool seems_taken(const struct placing *placing, bool was_file, struct stat *there)
{
    const struct sr_pass *pass = placing->pass;
    const struct sr_entry *directory = sr_ledger_find(pass->ledger, placing->change->parent->path);
    if (!was_file && directory && (directory->flags & SR_ENTRY_CREATED))
        return false;
    return sr_home_stat(pass, placing->target, there) == 0;
}

static enum outcome give_name(struct placing *placing, bool is_taken)
{
    enum outcome outcome = is_taken ? TRY_AGAIN : create(placing);
    for (int try = 0; try < MAX_TRIES && outcome == TRY_AGAIN; try++)
        outcome = try_to_place(placing);
    return outcome == CLASHES || outcome == TRY_AGAIN ? keep_both(placing) : outcome;
}

static int place(struct sr_pass *pass, const struct sr_change *change, int local,
                 struct sr_error *err)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, change->path);
    bool was_file = earlier && earlier->kind == SR_ENTRY_FILE;
    SR_CLEANUP(placing_clear)
    struct placing placing = {
        .pass = pass,
        .change = change,
        .local = local,
        .target = was_file ? sr_home_path_of(pass, change->path) : strdup(change->home_path),
        .entry = {change->path, .kind = SR_ENTRY_FILE, .is_seen = true},
        .err = err,
    };
    if (!placing.target)
        return sr_fail_memory(err);
    if (was_file) {
        placing.entry.home = earlier->home;
        placing.entry.flags = earlier->flags & SR_ENTRY_CREATED;
    }
    struct stat there;
    bool is_taken = seems_taken(&placing, was_file, &there);
    enum outcome outcome =
        is_taken && is_there_already(&placing, &there) ? leave_equal(&placing, &there) : TRY_AGAIN;
    if (outcome != TRY_AGAIN)
        return outcome == FAILED ? -1 : record(&placing);
    if (write_temporary(&placing) < 0)
        return -1;
    if (!pass->place_next && sr_must_wait(pass, change, local))
        return 0;
    sr_turn_await(change->turn);
    if (give_name(&placing, is_taken) == FAILED)
        return -1;
    if (placing.temporary)
        unlinkat(pass->home, placing.temporary, 0);
    return record(&placing);
}

int sr_open_finished(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    SR_CLOSE int local = sr_change_open(pass->tree, change);
    if (local < 0 && (errno == ENOENT || errno == ENOTDIR)) {
        pass->has_deferred = true;
        return SR_FILE_WAITS;
    }
    if (local < 0)
        return sr_fail(err, "cannot read it on local disk: %m");
    if (!pass->plan->is_final)
        outwait_tick(&change->status);
    return sr_must_wait(pass, change, local) ? SR_FILE_WAITS : sr_take_fd(&local);
}

int sr_place_opened(struct sr_pass *pass, const struct sr_change *change, int local,
                    struct sr_error *err)
{
    int merged = local < 0 ? 1 : sr_merge_appends(pass, change, local, err);
    return merged <= 0 ? merged : place(pass, change, local, err);
}

int sr_place_file(struct sr_pass *pass, struct sr_change *change, struct sr_error *err)
{
    if (change->kind == SR_CHANGE_LINK)
        return sr_place_opened(pass, change, -1, err);
    SR_CLOSE int local = sr_open_finished(pass, change, err);
    if (local < 0)
        return local == SR_FILE_WAITS ? 0 : -1;
    return sr_place_opened(pass, change, local, err);
}
