/* Directories that the job renamed in its overlay. Their old files were never copied, so home's
 * directory has to move. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "plugin/node/stage/pass.h"
#include "plugin/node/stage/path.h"

char *sr_parked_name(const struct sr_pass *pass, const struct sr_change *change)
{
    SR_FREE char *suffix = sr_format("%llu", (unsigned long long)change->status.st_ino);
    return suffix ? sr_home_temporary(pass, "", suffix) : NULL;
}

static int note_if_untouched(struct sr_pass *pass, const char *path)
{
    struct stat status;
    if (sr_home_stat(pass, path, &status) < 0 || sr_changed_at_home(pass, path, &status))
        return 0;
    return sr_strv_add(&pass->untouched, path);
}

static int move_to_parking(struct sr_pass *pass, const struct sr_change *change, const char *parked)
{
    struct stat status;
    SR_FREE char *parent = sr_path_parent(change->origin);
    if (!parent || note_if_untouched(pass, parent) < 0)
        return -1;
    if (sr_home_stat(pass, parked, &status) == 0)
        return 0;
    int found = sr_home_stat(pass, change->origin, &status);
    if (found == 0 && S_ISDIR(status.st_mode))
        return renameat(pass->home, change->origin, pass->home, parked);
    if (found < 0 && errno != ENOENT && errno != ENOTDIR)
        return -1;
    sr_notice(pass, "\"%s\" is gone from home, so \"%s\" has only what the job wrote",
              change->origin, change->path);
    return 0;
}

static int park(struct sr_pass *pass, const struct sr_change *change, struct sr_error *err)
{
    SR_FREE char *parked = sr_parked_name(pass, change);
    SR_FREE char *key = parked ? sr_format("/parked/%s", parked) : NULL;
    if (!key)
        return sr_fail_memory(err);
    if (sr_ledger_find(pass->ledger, key))
        return 0;
    if (move_to_parking(pass, change, parked) < 0)
        return sr_fail(err, "cannot rename \"%s\" to \"%s\" at home: %m", change->origin,
                       change->path);
    pass->totals->has_replaced = true;
    return sr_ledger_save(pass->ledger, &(struct sr_entry){key, .kind = SR_ENTRY_REMARK}, err);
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
    for (size_t i = 0; i < pass->changes.count; i++)
        if (pass->changes.items[i]->is_renamed && pass->changes.items[i]->is_pending)
            renamed[count++] = pass->changes.items[i];
    qsort(renamed, count, sizeof(void *), longest_origin_first);
    for (size_t i = 0; i < count; i++)
        if (park(pass, renamed[i], err) < 0)
            return -1;
    return 0;
}
