/* Gives the job's version of a file its name at home, and loses no other version doing so. */
#include <fcntl.h>
#include <time.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/stage/opens.h"
#include "node/stage/placing.h"

enum { MAX_TRIES = 5, STALE_CLAIM_SECONDS = 300, LONGEST_TICK_NS = 20000000 };

static void placing_clear(struct sr_placing *placing)
{
    if (placing->temporary)
        unlinkat(placing->pass->destination, placing->temporary, 0);
    free(placing->temporary);
    free(placing->target);
    free(placing->claim);
    sr_attributes_clear(&placing->old.attributes);
}

static enum sr_place_result fail(const struct sr_placing *placing)
{
    return sr_fail(placing->err, "%m");
}

static int note(const struct sr_placing *placing, int64_t claimed, bool creates)
{
    const struct sr_attempt attempt = {placing->target, placing->written, claimed, creates,
                                       .part = sr_turn_part(placing->change->turn)};
    return sr_attempt_note(placing->pass, placing->change->path, &attempt, placing->err);
}

/* From here on, the file is this job's to replace or delete, until someone changes it. */
static enum sr_place_result placed(struct sr_placing *placing)
{
    struct stat there;
    sr_turn_pass(placing->change->turn);
    free(SR_TAKE(placing->temporary));
    if (sr_home_stat(placing->pass, placing->target, &there) == 0 &&
        sr_is_as_written(&placing->written, &there))
        placing->entry.home = sr_stamp_of(&there);
    return SR_PLACED;
}

/* Only an update can do without a temporary file. */
static enum sr_place_result refuse(const struct sr_placing *placing)
{
    errno = EACCES;
    return fail(placing);
}

static enum sr_place_result create(struct sr_placing *placing)
{
    if (!placing->temporary)
        return refuse(placing);
    if (note(placing, 0, true) < 0)
        return SR_FAILED;
    int has_both_names = sr_home_name(placing->pass, placing->temporary, placing->target);
    if (has_both_names < 0)
        return errno == EEXIST ? SR_TRY_AGAIN : fail(placing);
    sr_turn_pass(placing->change->turn);
    if (has_both_names && unlinkat(placing->pass->destination, placing->temporary, 0) < 0)
        return fail(placing);
    placing->entry.flags |= SR_ENTRY_CREATED;
    return placed(placing);
}

static bool is_stale_claim(const struct sr_placing *placing, const char *claim)
{
    struct stat theirs, ours;
    return sr_home_stat(placing->pass, claim, &theirs) == 0 &&
           sr_home_stat(placing->pass, placing->temporary, &ours) == 0 &&
           ours.st_ctime - theirs.st_ctime > STALE_CLAIM_SECONDS;
}

/* Each notice comes before its deed, so that a kill can repeat it but not lose it. */
char *sr_announce_previous(const struct sr_placing *placing)
{
    char *aside = sr_home_free_name(placing->pass, placing->target, "previous");
    if (aside)
        sr_notice(placing->pass,
                  SR_CONFLICT "\"%s\" was at home already; that version is now \"%s\"",
                  placing->target, aside);
    return aside;
}

/* A job in scratch never saw the old file, so it cannot have meant to lose it. */
static enum sr_place_result displace(struct sr_placing *placing, const struct stat *old,
                                     const char *claim, bool keeps_old)
{
    struct sr_pass *pass = placing->pass;
    SR_FREE char *aside = keeps_old ? sr_announce_previous(placing) : NULL;
    if (keeps_old && !aside)
        return fail(placing);
    if (sr_linked_begin(pass, old, false, placing->err) < 0)
        return SR_FAILED;
    int result = keeps_old ? renameat(pass->destination, placing->target, pass->destination, aside)
                           : renameat(pass->destination, claim, pass->destination, placing->target);
    sr_linked_left(pass, old, placing->target);
    if (keeps_old)
        return result < 0 && errno != ENOENT ? fail(placing) : SR_TRY_AGAIN;
    pass->totals->has_replaced = true;
    return result < 0 ? fail(placing) : placed(placing);
}

/* Two jobs may set out to replace one old version at the same moment. Each first moves its own to
 * a name made from the old one, which only one of them can take. */
static enum sr_place_result replace(struct sr_placing *placing, const struct stat *old,
                                    bool keeps_old)
{
    struct sr_pass *pass = placing->pass;
    struct sr_stamp stamp = sr_stamp_of(old);
    struct stat now;
    if (sr_is_live_journal(pass, placing->target)) {
        placing->clash = "belongs to a database that is open at home";
        return SR_CLASHES;
    }
    bool updates = sr_needs_update(placing, old, keeps_old);
    if (!placing->temporary) {
        enum sr_place_result outcome =
            updates ? sr_update_contents(placing, old, NULL, keeps_old) : SR_REFUSED;
        return outcome == SR_REFUSED ? refuse(placing) : outcome;
    }
    SR_FREE char *claim = sr_home_claim(placing->target, stamp.changed);
    if (note(placing, stamp.changed, false) < 0)
        return SR_FAILED;
    if (!claim)
        return sr_fail_memory(placing->err);
    if (sr_home_move(pass, placing->temporary, claim) < 0) {
        if (errno != EEXIST)
            return fail(placing);
        return is_stale_claim(placing, claim) && unlinkat(pass->destination, claim, 0) == 0
                   ? SR_TRY_AGAIN
                   : SR_CLASHES;
    }
    bool is_same = sr_home_stat(pass, placing->target, &now) == 0 && sr_stamp_matches(&stamp, &now);
    enum sr_place_result outcome = !is_same  ? SR_TRY_AGAIN
                                   : updates ? sr_update_contents(placing, old, claim, keeps_old)
                                             : SR_REFUSED;
    if (placing->is_torn) {
        placing->claim = SR_TAKE(claim);
        return outcome;
    }
    if (outcome == SR_REFUSED)
        outcome = displace(placing, old, claim, keeps_old);
    if (outcome != SR_PLACED &&
        renameat(pass->destination, claim, pass->destination, placing->temporary) < 0)
        return fail(placing);
    return outcome;
}

static enum sr_place_result replace_directory(const struct sr_placing *placing)
{
    if (!sr_equal(placing->target, placing->change->home_path))
        return SR_CLASHES;
    int kept = sr_remove_old(placing->pass, placing->change, placing->err);
    return kept < 0 ? SR_FAILED : kept ? SR_CLASHES : SR_TRY_AGAIN;
}

/* A new file may be one that we sent under another name, and that another copy thread is replacing.
 */
static enum sr_place_result leave_equal(struct sr_placing *placing, const struct stat *there)
{
    struct sr_stamp stamp = sr_stamp_of(there);
    struct stat now;
    bool is_old = !sr_changed_at_home(placing->pass, there);
    /* The file's other names will be linked to this one. */
    if (is_old && placing->change->status.st_nlink > 1)
        placing->entry.home = stamp;
    if (is_old || sr_stamp_matches(&placing->entry.home, there))
        return SR_PLACED;
    sr_turn_await_rest(placing->change->turn);
    if (sr_home_stat(placing->pass, placing->target, &now) < 0 || !sr_stamp_matches(&stamp, &now))
        return SR_TRY_AGAIN;
    return sr_rely_on(placing->pass, there, placing->err) < 0 ? SR_FAILED : SR_PLACED;
}

/* An overlay has checked the job's right to replace what it saw. In scratch nothing has, and the
 * right to the directory alone would let us move a colleague's file. */
static bool is_another_users(const struct sr_placing *placing, const struct stat *there)
{
    return placing->change->parent->is_unseen && there->st_uid != sr_user_uid() &&
           !(placing->entry.flags & SR_ENTRY_CREATED) &&
           (S_ISLNK(there->st_mode) ||
            faccessat(placing->pass->destination, placing->target, W_OK, AT_EACCESS) < 0);
}

static bool is_ours(const struct sr_placing *placing, const struct stat *there)
{
    return sr_is_ours(placing->pass, placing->earlier, there) || sr_is_half_updated(placing, there);
}

static enum sr_place_result try_to_place(struct sr_placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    struct stat there;
    if (sr_home_stat(pass, placing->target, &there) < 0)
        return errno == ENOENT ? create(placing) : fail(placing);
    if (S_ISDIR(there.st_mode))
        return replace_directory(placing);
    bool is_foreign = is_another_users(placing, &there);
    bool is_old = !is_foreign && !sr_changed_at_home(pass, &there);
    placing->clash = is_foreign ? "at home is another user's" : NULL;
    if ((!is_foreign && is_ours(placing, &there)) ||
        (is_old && !placing->change->parent->is_unseen))
        return replace(placing, &there, false);
    if (sr_is_same_version(pass, placing->change, placing->local, placing->target, &there))
        return is_old ? replace(placing, &there, false) : leave_equal(placing, &there);
    return is_old ? replace(placing, &there, true) : SR_CLASHES;
}

static enum sr_place_result keep_both(struct sr_placing *placing)
{
    const struct sr_pass *pass = placing->pass;
    const char *usual = placing->change->home_path;
    if (!placing->temporary)
        return refuse(placing);
    free(placing->target);
    if (!(placing->target = sr_home_free_name(pass, usual, pass->plan->node)))
        return fail(placing);
    sr_notice(pass, SR_CONFLICT "\"%s\" %s; the version from %s is \"%s\"", usual,
              placing->clash ? placing->clash : "changed at home while the job ran",
              pass->plan->node, placing->target);
    enum sr_place_result outcome = create(placing);
    return outcome == SR_TRY_AGAIN ? fail(placing) : outcome;
}

static bool has_same_metadata(const struct sr_placing *placing, const struct stat *there)
{
    const struct sr_change *change = placing->change;
    return sr_nanoseconds(there->st_mtim) == sr_nanoseconds(change->status.st_mtim) &&
           (there->st_mode & ALLPERMS) == sr_version_mode(change) &&
           (there->st_gid == change->status.st_gid || !placing->pass->plan->is_overlay) &&
           !change->attributes.length;
}

/* A file that the job put in the place of one name must not change what the other names show. */
static bool may_set_metadata(const struct sr_placing *placing, const struct stat *there)
{
    const struct sr_pass *pass = placing->pass;
    const struct sr_change *change = placing->change;
    const struct sr_entry *earlier = placing->earlier;
    if (!S_ISREG(there->st_mode) || is_another_users(placing, there) ||
        (sr_changed_at_home(pass, there) && !is_ours(placing, there)) ||
        (there->st_uid != sr_user_uid() &&
         sr_mode_after(pass, change, there) != (there->st_mode & ALLPERMS)))
        return false;
    return there->st_nlink == 1 || sr_is_same_file(placing, there) ||
           (pass->plan->is_overlay && !sr_is_made_by_job(pass->appends, change) &&
            (!earlier || (earlier->local.inode == change->status.st_ino &&
                          change->status.st_nlink == 1 && !(earlier->flags & SR_ENTRY_CREATED))));
}

/* A file whose contents are at home already stays the file that it is. */
static enum sr_place_result keep_if_equal(struct sr_placing *placing, const struct stat *there)
{
    const struct sr_pass *pass = placing->pass;
    bool is_alike = has_same_metadata(placing, there);
    if (!is_alike && !may_set_metadata(placing, there))
        return SR_TRY_AGAIN;
    if (!sr_is_stale_copy(pass, placing->change, there) &&
        !sr_is_same_version(pass, placing->change, placing->local, placing->target, there))
        return SR_TRY_AGAIN;
    return is_alike && !sr_is_half_updated(placing, there) ? leave_equal(placing, there)
                                                           : sr_update_metadata(placing, there);
}

static int record(struct sr_placing *placing)
{
    const struct sr_change *change = placing->change;
    struct sr_entry *entry = &placing->entry;
    if (!sr_equal(placing->target, change->home_path))
        entry->home_path = sr_path_name(placing->target);
    entry->local = sr_stamp_of(&change->status);
    entry->local_mode = change->status.st_mode;
    entry->sent_bytes = change->status.st_size;
    placing->pass->totals->has_sent = true;
    if (sr_ledger_save(placing->pass->ledger, entry, placing->err) < 0)
        return -1;
    if (placing->claim && unlinkat(placing->pass->destination, placing->claim, 0) < 0 &&
        errno != ENOENT)
        return fail(placing);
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

/* An overlay does not show an NFSv4 ACL, so a program that copies a file's mode to its successor,
 * as sed -i does, cannot have copied that. */
static int learn_predecessor(struct sr_placing *placing, const struct stat *there)
{
    const struct sr_change *change = placing->change;
    struct sr_predecessor *old = &placing->old;
    if (change->kind != SR_CHANGE_FILE || !S_ISREG(there->st_mode) ||
        is_another_users(placing, there))
        return 0;
    old->is_rewritten =
        sr_is_same_file(placing, there) ||
        (placing->earlier && placing->earlier->local.inode == change->status.st_ino &&
         is_ours(placing, there));
    old->mode = sr_mode_after(placing->pass, change, there);
    old->group = placing->pass->plan->is_overlay && !(placing->entry.flags & SR_ENTRY_CREATED)
                     ? change->status.st_gid
                     : there->st_gid;
    if (there->st_uid != sr_user_uid())
        old->mode &= ACCESSPERMS;
    if (!old->is_rewritten &&
        (there->st_mode != change->status.st_mode || sr_attributes_have_acl(&change->attributes)))
        return 0;
    SR_FREE char *path = sr_home_proc_path(placing->pass, placing->target);
    if (path && sr_attributes_read(path, !old->is_rewritten, &old->attributes) == 0)
        return 0;
    old->is_lost = true;
    return sr_is_out_of_reach(errno) || errno == ESTALE ? 0 : fail(placing);
}

static int write_temporary(struct sr_placing *placing)
{
    struct sr_pass *pass = placing->pass;
    struct statx status;
    if (note(placing, 0, false) < 0)
        return -1;
    placing->temporary = sr_write_version(pass, placing->change, placing->local, placing->target,
                                          sr_turn_part(placing->change->turn), &placing->old);
    if (!placing->temporary && errno == EACCES && placing->old.is_rewritten)
        return 0;
    /* NFS knows these three already, and would go and ask for the rest. */
    if (!placing->temporary || statx(pass->destination, placing->temporary, AT_SYMLINK_NOFOLLOW,
                                     STATX_INO | STATX_SIZE | STATX_MTIME, &status) < 0)
        return fail(placing);
    const struct timespec mtime = {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec};
    placing->written =
        (struct sr_stamp){status.stx_ino, (int64_t)status.stx_size, sr_nanoseconds(mtime)};
    return 0;
}

static enum sr_place_result give_name(struct sr_placing *placing, bool is_taken)
{
    sr_turn_await(placing->change->turn);
    enum sr_place_result outcome = is_taken ? SR_TRY_AGAIN : create(placing);
    for (int try = 0; try < MAX_TRIES && outcome == SR_TRY_AGAIN; try++)
        outcome = try_to_place(placing);
    /* A second version must be a new file, which no job takes for an old one to delete. */
    if (outcome == SR_CLASHES || outcome == SR_TRY_AGAIN)
        outcome = placing->is_link ? SR_REFUSED : keep_both(placing);
    if (placing->temporary && !placing->claim)
        unlinkat(placing->pass->destination, placing->temporary, 0);
    free(SR_TAKE(placing->temporary));
    return outcome;
}

static enum sr_place_result place_copy(struct sr_placing *placing, const struct stat *there)
{
    struct sr_pass *pass = placing->pass;
    enum sr_place_result outcome = there ? keep_if_equal(placing, there) : SR_TRY_AGAIN;
    if (outcome != SR_TRY_AGAIN)
        return outcome;
    if ((there && learn_predecessor(placing, there) < 0) || write_temporary(placing) < 0)
        return SR_FAILED;
    if (!pass->place_next && sr_must_wait(pass, placing->change, placing->local))
        return SR_TRY_AGAIN;
    return give_name(placing, there != NULL);
}

/* Gives one more name to the file at `first`. Where home makes no such link, it gets a copy. */
static enum sr_place_result place_link(struct sr_placing *placing, const char *first,
                                       struct stat *file, const struct stat *there)
{
    struct sr_pass *pass = placing->pass;
    if (there && there->st_ino == file->st_ino) {
        placing->entry.home = sr_stamp_of(there);
        return SR_PLACED;
    }
    SR_FREE char *temporary =
        sr_part_path(pass, placing->target, sr_turn_part(placing->change->turn));
    if (note(placing, 0, false) < 0 || sr_linked_begin(pass, file, true, placing->err) < 0)
        return SR_FAILED;
    file->st_nlink++;
    enum sr_place_result outcome = SR_REFUSED;
    struct stat linked;
    placing->written = sr_written_stamp(file);
    bool is_linked =
        temporary && linkat(pass->destination, first, pass->destination, temporary, 0) == 0;
    /* Another file may have taken the name since we looked. */
    if (is_linked && (sr_home_stat(pass, temporary, &linked) < 0 ||
                      !sr_is_as_written(&placing->written, &linked))) {
        if (unlinkat(pass->destination, temporary, 0) < 0)
            return fail(placing);
    } else if (is_linked) {
        placing->is_link = true;
        placing->temporary = SR_TAKE(temporary);
        outcome = give_name(placing, there != NULL);
    }
    placing->is_link = false;
    sr_linked_changed(pass, file, outcome == SR_PLACED ? placing->target : first, NULL);
    return outcome == SR_REFUSED ? place_copy(placing, there) : outcome;
}

static int place(struct sr_pass *pass, const struct sr_change *change, int local, const char *first,
                 struct stat *file, struct sr_error *err)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, change->path);
    bool was_file = earlier && earlier->kind == SR_ENTRY_FILE;
    SR_CLEANUP(placing_clear)
    struct sr_placing placing = {
        .pass = pass,
        .change = change,
        .earlier = was_file ? earlier : NULL,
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
    const struct stat *found = sr_seems_taken(pass, change, placing.target, &there) ? &there : NULL;
    enum sr_place_result outcome =
        first ? place_link(&placing, first, file, found) : place_copy(&placing, found);
    return outcome == SR_PLACED ? record(&placing) : outcome == SR_FAILED ? -1 : 0;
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
    if (sr_read_attributes(pass, change, local) < 0)
        return sr_fail(err, "cannot read it on local disk: %m");
    return sr_must_wait(pass, change, local) ? SR_FILE_WAITS : sr_take_fd(&local);
}

int sr_place_opened(struct sr_pass *pass, const struct sr_change *change, int local,
                    struct sr_error *err)
{
    struct stat file;
    SR_FREE char *first = sr_find_other_name(pass, change, local, &file);
    int merged = local < 0 || first ? 1 : sr_merge_appends(pass, change, local, err);
    return merged <= 0 ? merged : place(pass, change, local, first, &file, err);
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
