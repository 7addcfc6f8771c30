/* Files on their way to a name at home. After a kill, the next pass removes their temporary files
 * and learns which of them arrived, whatever the job has done with them since. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/path.h"
#include "plugin/node/stage/progress.h"

#define PREFIX "/placing/"

bool sr_is_as_written(const struct sr_stamp *written, const struct stat *status)
{
    struct stat by_mtime = *status;
    by_mtime.st_ctim = status->st_mtim;
    return sr_stamp_matches(written, &by_mtime);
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
        .home = attempt->written,
        .offset = attempt->part.lane,
        .attempt_at = attempt->claimed,
        .attempt_end = attempt->part.shelf,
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

static bool is_shelf(const struct sr_entry *entry)
{
    return is_remark_on_path(entry, SR_SHELF_PREFIX);
}

bool sr_has_open_attempts(const struct sr_pass *pass)
{
    for (size_t i = 0; i < sr_ledger_count(pass->ledger); i++)
        if (is_attempt(sr_ledger_at(pass->ledger, i)) || is_shelf(sr_ledger_at(pass->ledger, i)))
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
        (unlinkat(pass->home, temporary, 0) < 0 && !sr_is_out_of_reach(errno)))
        return -1;
    int holds_claim = find_written(pass, attempt, claim, &there);
    return holds_claim > 0 ? unlinkat(pass->home, claim, 0) : holds_claim;
}

static int record_arrival(struct sr_pass *pass, const struct sr_entry *attempt, const char *path,
                          const struct stat *there, struct sr_error *err)
{
    const struct sr_entry *earlier = sr_ledger_find(pass->ledger, path);
    const char *name = sr_path_name(attempt->home_path);
    const struct sr_entry entry = {
        .path = path,
        .home_path = sr_equal(name, sr_path_name(path)) ? NULL : name,
        .kind = SR_ENTRY_FILE,
        .flags = (attempt->flags | (earlier ? earlier->flags : 0)) & SR_ENTRY_CREATED,
        .home = sr_stamp_of(there),
    };
    pass->totals->has_replaced = true;
    return sr_ledger_save(pass->ledger, &entry, err);
}

static int settle(struct sr_pass *pass, const struct sr_entry *attempt, struct sr_error *err)
{
    const char *path = sr_after_prefix(attempt->path, PREFIX);
    struct stat there;
    int arrived = remove_litter(pass, attempt) < 0
                      ? -1
                      : find_written(pass, attempt, attempt->home_path, &there);
    if (arrived < 0)
        return sr_fail(err, "cannot send \"%s\" to \"%s\": %m", path, pass->plan->home);
    if (arrived && record_arrival(pass, attempt, path, &there, err) < 0)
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
        if (is_shelf(entry) && sr_remove_shelf(pass, entry->path, err) < 0)
            return -1;
    }
    return 0;
}
