/* Files on their way to a name at home. After a kill, the next pass removes their temporary files
 * and learns which of them arrived, whatever the job has done with them since. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/process/progress.h"
#include "node/stage/pass.h"

#define PREFIX "/placing/"

bool sr_is_as_written(const struct sr_stamp *written, const struct stat *status)
{
    struct sr_stamp now = sr_written_stamp(status);
    return written->inode == now.inode && written->size == now.size &&
           written->changed == now.changed;
}

int sr_attempt_note(struct sr_pass *pass, const char *path, const struct sr_attempt *attempt,
                    struct sr_error *err)
{
    SR_FREE char *key = sr_format(PREFIX "%s", path);
    const struct sr_entry entry = {
        .path = key,
        .home_path = attempt->target,
        .kind = SR_ENTRY_REMARK,
        .flags = attempt->creates ? SR_ENTRY_CREATED : 0,
        .local = attempt->updated,
        .home = attempt->written,
        .tail_hash = attempt->source,
        .offset = attempt->part.thread,
        .attempt_at = attempt->claimed,
        .attempt_end = attempt->part.temp_dir,
    };
    return key ? sr_ledger_save(pass->ledger, &entry, err) : sr_fail_memory(err);
}

int sr_attempt_end(struct sr_pass *pass, const char *path, struct sr_error *err)
{
    SR_FREE char *key = sr_format(PREFIX "%s", path);
    return key ? sr_ledger_forget(pass->ledger, key, err) : sr_fail_memory(err);
}

/* A remark may have come from a journal, which the user can write. */
static bool is_remark_on_path(const struct sr_entry *entry, const char *prefix)
{
    const char *path = sr_after_prefix(entry->path, prefix);
    return entry->kind == SR_ENTRY_REMARK && path && sr_path_is_inside(path);
}

static bool is_attempt(const struct sr_entry *entry)
{
    return is_remark_on_path(entry, PREFIX) && entry->home_path;
}

static bool is_temp_dir(const struct sr_entry *entry)
{
    return is_remark_on_path(entry, SR_TEMP_DIR_PREFIX);
}

bool sr_has_open_attempts(const struct sr_pass *pass)
{
    for (size_t i = 0; i < sr_ledger_count(pass->ledger); i++)
        if (is_attempt(sr_ledger_at(pass->ledger, i)) || is_temp_dir(sr_ledger_at(pass->ledger, i)))
            return true;
    return false;
}

/* Returns 1 if the file that the attempt wrote has this name. */
static int find_written(const struct sr_pass *pass, const struct sr_entry *attempt,
                        const char *path, struct stat *there)
{
    if (sr_home_stat(pass, path, there) < 0)
        return sr_is_out_of_reach(errno) ? 0 : -1;
    return sr_is_as_written(&attempt->home, there);
}

static int remove_litter(const struct sr_pass *pass, const struct sr_entry *attempt)
{
    struct stat there;
    const struct sr_part part = {attempt->offset, attempt->attempt_end};
    SR_FREE char *temporary = sr_part_path(pass, attempt->home_path, part);
    SR_FREE char *claim = sr_home_claim(attempt->home_path, attempt->attempt_at);
    if (!temporary || !claim ||
        (unlinkat(pass->destination, temporary, 0) < 0 && !sr_is_out_of_reach(errno)))
        return -1;
    int holds_claim = find_written(pass, attempt, claim, &there);
    return holds_claim > 0 ? unlinkat(pass->destination, claim, 0) : holds_claim;
}

static int record_arrival(struct sr_pass *pass, const struct sr_entry *attempt, const char *path,
                          const struct stat *there, bool is_known, struct sr_error *err)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, path);
    const char *name = sr_path_name(attempt->home_path);
    if (earlier && earlier->local.changed && !attempt->tail_hash &&
        sr_stamp_matches(&earlier->home, there))
        return 0;
    const struct sr_entry entry = {
        .path = path,
        .home_path = sr_equal(name, sr_path_name(path)) ? NULL : name,
        .kind = SR_ENTRY_FILE,
        .flags = ((attempt->flags | (earlier ? earlier->flags : 0)) & SR_ENTRY_CREATED) |
                 (is_known ? 0 : SR_ENTRY_UPDATING),
        .local.inode = attempt->tail_hash,
        .home = is_known ? sr_stamp_of(there) : (struct sr_stamp){.inode = there->st_ino},
        .local_mode =
            earlier && earlier->local.inode == attempt->tail_hash ? earlier->local_mode : 0,
    };
    pass->totals->has_replaced = true;
    return sr_ledger_save(pass->ledger, &entry, err);
}

/* Without a whole copy at home, only the job's own file can tell whose bytes are there. */
static int settle_update(struct sr_pass *pass, const struct sr_entry *attempt, const char *path,
                         struct sr_error *err)
{
    struct stat there, copy;
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, path);
    SR_FREE char *claim = sr_home_claim(attempt->home_path, attempt->attempt_at);
    if (!claim || sr_home_stat(pass, attempt->home_path, &there) < 0)
        return claim && sr_is_out_of_reach(errno) ? 0 : -1;
    if (there.st_ino != attempt->local.inode || (entry && sr_stamp_matches(&entry->home, &there)) ||
        (sr_is_as_written(&attempt->local, &there) &&
         sr_nanoseconds(there.st_ctim) == attempt->attempt_at))
        return 0;
    int is_known = sr_is_as_written(&attempt->local, &there);
    if (!is_known && (is_known = find_written(pass, attempt, claim, &copy)) > 0)
        is_known = sr_finish_update(pass, claim, attempt->home_path);
    if (is_known < 0 || sr_home_stat(pass, attempt->home_path, &there) < 0)
        return -1;
    return record_arrival(pass, attempt, path, &there, is_known, err);
}

static int settle(struct sr_pass *pass, const struct sr_entry *attempt, struct sr_error *err)
{
    const char *path = sr_after_prefix(attempt->path, PREFIX);
    struct stat there;
    int arrived = (attempt->local.inode && settle_update(pass, attempt, path, err) < 0) ||
                          remove_litter(pass, attempt) < 0
                      ? -1
                      : find_written(pass, attempt, attempt->home_path, &there);
    if (arrived < 0)
        return sr_fail(err, "cannot send \"%s\" to \"%s\": %m", path, pass->plan->destination);
    if (arrived && record_arrival(pass, attempt, path, &there, true, err) < 0)
        return -1;
    return sr_attempt_end(pass, path, err);
}

/* Backwards, since a remark that is forgotten leaves the ledger. */
int sr_settle_attempts(struct sr_pass *pass, struct sr_error *err)
{
    for (size_t i = sr_ledger_count(pass->ledger); i-- > 0; sr_progress()) {
        const struct sr_entry *entry = sr_ledger_at(pass->ledger, i);
        if (is_attempt(entry) && settle(pass, entry, err) < 0)
            return -1;
    }
    for (size_t i = sr_ledger_count(pass->ledger); i-- > 0; sr_progress()) {
        const struct sr_entry *entry = sr_ledger_at(pass->ledger, i);
        if (is_temp_dir(entry) && sr_remove_temp_dir(pass, entry->path, err) < 0)
            return -1;
    }
    return 0;
}
