/* Which changes a pass has to send. Looks only at local disk. */
#include <fnmatch.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/process/progress.h"
#include "node/stage/opens.h"
#include "node/stage/pass.h"

/* As in .gitignore: a glob with a slash starts at the top, and one without fits at any depth. */
static bool fits_any_depth(const char *glob)
{
    SR_FREE char *tidy = sr_path_tidy(glob);
    return tidy && !strchr(tidy, '/') && !sr_after_prefix(glob, "./") && !sr_equal(tidy, ".");
}

static bool matches(const char *glob, const char *path)
{
    SR_FREE char *tidy = sr_path_tidy(glob);
    if (!tidy)
        return false;
    if (!fits_any_depth(glob))
        return fnmatch(tidy, path, FNM_PATHNAME) == 0;
    return !sr_equal(path, ".") && fnmatch(tidy, sr_path_name(path), 0) == 0;
}

static bool matches_any(const struct sr_strv *globs, const char *path)
{
    sr_strv_foreach (glob, globs)
        if (matches(glob, path))
            return true;
    return false;
}

/* What a directory holds that was too deep to read may match too. */
static bool is_wanted(const struct sr_strv *globs, const struct sr_change *change)
{
    sr_strv_foreach (glob, globs)
        if (change->is_too_deep && fits_any_depth(glob))
            return true;
    return matches_any(globs, change->path);
}

bool sr_is_news(struct sr_pass *pass, const char *topic, const char *subject)
{
    struct sr_error ignored;
    SR_FREE char *key = sr_format("/%s/%s", topic, subject);
    return key && !sr_ledger_find(pass->ledger, key) &&
           sr_ledger_save(pass->ledger, &(struct sr_entry){.path = key, .kind = SR_ENTRY_REMARK},
                          &ignored) == 0;
}

static void report_unused_globs(struct sr_pass *pass)
{
    sr_strv_foreach (glob, pass->plan->selection) {
        bool used = false;
        for (size_t i = 0; i < pass->changes.count && !used; i++)
            used = matches(glob, pass->changes.items[i]->path);
        if (!used && sr_is_news(pass, "glob", glob))
            sr_notice(pass, "--stage-out=%s matches nothing that the job wrote on %s", glob,
                      pass->plan->node);
    }
}

static bool is_followed_log(const struct sr_pass *pass, const struct sr_change *change)
{
    return (change->kind == SR_CHANGE_DELETION || change->status.st_nlink > 1) &&
           change->kind != SR_CHANGE_DIRECTORY && sr_strv_has(pass->plan->logs, change->path);
}

static bool is_sendable(struct sr_pass *pass, const struct sr_change *change)
{
    if (!change->is_selected || is_followed_log(pass, change))
        return false;
    if (change->kind == SR_CHANGE_SPECIAL) {
        if (pass->plan->is_final && change->status.st_mode &&
            sr_is_news(pass, "special", change->path))
            sr_notice(pass, "\"%s\" is a pipe, socket or device, and stays behind", change->path);
        return false;
    }
    return true;
}

static bool is_sent(const struct sr_pass *pass, const struct sr_change *change)
{
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, change->path);
    if (change->kind == SR_CHANGE_DELETION)
        return entry && entry->kind == SR_ENTRY_DELETION;
    return entry ? sr_stamp_matches(&entry->local, &change->status)
                 : sr_is_untouched(pass->appends, change);
}

/* Something that the job made or changed, and that would be missed. */
static bool is_output(const struct sr_pass *pass, const struct sr_change *change)
{
    const struct sr_entry *entry = sr_ledger_find(pass->ledger, change->path);
    if (change->kind != SR_CHANGE_FILE && change->kind != SR_CHANGE_LINK)
        return change->is_renamed || change->is_too_deep;
    bool is_input = (!entry || (entry->flags & SR_ENTRY_STAGED_IN)) && is_sent(pass, change);
    return !is_input && !is_followed_log(pass, change);
}

static void select_everything(struct sr_pass *pass)
{
    pass->keeps_replaced = true;
    for (size_t i = 0; i < pass->changes.count; i++)
        pass->changes.items[i]->is_selected |= pass->changes.items[i]->kind != SR_CHANGE_DELETION;
    if (sr_is_news(pass, "glob", "/"))
        sr_notice(pass, "--stage-out matches none of the job's output, so all of it goes home");
}

/* What the job deleted may live on in what is left out, as after gzip. And globs that match none of
 * the output are a mistake, which must not cost all of it. */
static void apply_selection(struct sr_pass *pass)
{
    const struct sr_delivery_plan *plan = pass->plan;
    bool takes_any = false, leaves_any = false;
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        change->is_selected = !plan->selection || (change->parent && change->parent->is_selected) ||
                              is_wanted(plan->selection, change);
        if (plan->selection && is_output(pass, change))
            *(change->is_selected ? &takes_any : &leaves_any) = true;
    }
    pass->defers_deletions = plan->selection && !plan->is_final;
    pass->keeps_deleted |= leaves_any;
    if (leaves_any && !takes_any && plan->is_final && plan->selection->count &&
        !plan->has_other_nodes)
        select_everything(pass);
}

static bool depends_on_rename(const struct sr_change *change, const struct sr_change *renamed)
{
    return sr_path_below(change->path, renamed->path) ||
           sr_path_below(change->path, renamed->origin) ||
           (change->kind != SR_CHANGE_DIRECTORY && sr_path_below(renamed->origin, change->path));
}

/* The overlay finds a renamed directory's files under their old name at home, so that must stay
 * as it is while the job runs. */
static void defer_rename(struct sr_pass *pass, const struct sr_change *renamed)
{
    pass->has_deferred = true;
    for (size_t i = 0; i < pass->changes.count; i++)
        if (depends_on_rename(pass->changes.items[i], renamed))
            pass->changes.items[i]->is_pending = false;
    if (sr_is_news(pass, "rename", renamed->path))
        sr_notice(pass, "\"%s\" was renamed to \"%s\", so both go home only when the job ends",
                  renamed->origin, renamed->path);
}

static bool has_writer(const struct sr_pass *pass, struct sr_change *change)
{
    SR_CLOSE int local = sr_change_open(pass->tree, change);
    return local >= 0 && sr_change_is_being_written(change, local);
}

static void defer_unfinished(struct sr_pass *pass)
{
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        if (change->is_renamed)
            defer_rename(pass, change);
        if (change->is_pending && change->kind == SR_CHANGE_FILE && has_writer(pass, change)) {
            change->is_pending = false;
            pass->has_deferred = true;
        }
        sr_progress();
    }
}

/* Deletions and markers go only in a pass that leaves nothing waiting. */
static void select_last_steps(struct sr_pass *pass)
{
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        const struct sr_entry *entry = sr_ledger_find(pass->ledger, change->path);
        if (!pass->has_deferred && !pass->defers_deletions)
            change->is_pending |= entry && (entry->flags & SR_ENTRY_WAITS);
        else if (change->kind == SR_CHANGE_DELETION || (change->is_marker && pass->has_deferred))
            change->is_pending = false;
    }
}

/* Returns whether this pass will move a directory at home. */
static bool select_renames(struct sr_pass *pass)
{
    bool moves = false;
    for (size_t i = 0; pass->plan->is_final && i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        change->is_renamed &= change->is_selected;
        moves |= change->is_renamed && !sr_is_rename_done(pass, change);
    }
    return moves;
}

void sr_mark_seen(struct sr_pass *pass)
{
    for (size_t i = 0; i < sr_ledger_count(pass->ledger); i++)
        sr_ledger_at(pass->ledger, i)->is_seen = false;
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_entry *entry = sr_ledger_find(pass->ledger, pass->changes.items[i]->path);
        if (entry)
            entry->is_seen = true;
    }
}

void sr_select_again(struct sr_pass *pass)
{
    sr_mark_seen(pass);
    for (size_t i = 0; i < pass->changes.count; i++)
        if (pass->changes.items[i]->is_pending && is_sent(pass, pass->changes.items[i]))
            pass->changes.items[i]->is_pending = false;
}

void sr_select_changes(struct sr_pass *pass)
{
    const struct sr_delivery_plan *plan = pass->plan;
    sr_mark_seen(pass);
    pass->has_deferred = pass->changes.is_partial;
    apply_selection(pass);
    /* Until the directories have moved, the ledger's paths are not the job's. */
    bool moves = select_renames(pass);
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        change->is_pending = is_sendable(pass, change) && (moves || !is_sent(pass, change));
        change->is_marker = change->is_pending && change->kind != SR_CHANGE_DIRECTORY &&
                            matches_any(plan->markers, change->path);
    }
    if (!plan->is_final)
        defer_unfinished(pass);
    select_last_steps(pass);
    for (size_t i = pass->changes.count; i-- > 1;)
        pass->changes.items[i]->parent->is_pending |= pass->changes.items[i]->is_pending;
    if (plan->selection && plan->is_final)
        report_unused_globs(pass);
}
