/* Hidden temp directories for files that are on their way home. An NFS client changes a
 * directory one call at a time, each a round trip or two. So where one directory gets many
 * files, their temporary files are made and removed in temp directories inside it. It then sees
 * only the one call that gives a file its name. */
#include <fcntl.h>
#include <sys/param.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/stage/copy_threads.h"
#include "node/stage/pass.h"

/* A directory is crowded if it has CROWD files to get, and one in MAX_CROWDED of the pass's. */
enum { CROWD = 16, MAX_CROWDED = 16, FILES_PER_TEMP_DIR = 8, MAX_TEMP_DIRS = 6 };

struct crowded {
    struct sr_pass *pass;
    struct sr_change *directories[MAX_CROWDED];
};

static char *temp_dir_name(const struct sr_pass *pass, unsigned temp_dir)
{
    return sr_format(".sregion-%s-%s.%u.parts", pass->plan->job, pass->plan->node, temp_dir);
}

char *sr_part_path(const struct sr_pass *pass, const char *target, struct sr_part part)
{
    if (!part.temp_dir) {
        SR_FREE char *suffix = part.thread ? sr_format("%u.part", part.thread) : strdup("part");
        return suffix ? sr_home_temporary(pass, target, suffix) : NULL;
    }
    SR_FREE char *temp_dir = temp_dir_name(pass, part.temp_dir);
    return temp_dir ? sr_format("%.*s%s/%u", (int)(sr_path_name(target) - target), target, temp_dir,
                                part.thread)
                    : NULL;
}

static char *next_temp_dir_key(const struct sr_pass *pass, const struct sr_change *directory)
{
    SR_FREE char *name = temp_dir_name(pass, directory->first_temp_dir + directory->temp_dir_count);
    SR_FREE char *path = name ? sr_path_join(directory->home_path, name) : NULL;
    return path ? sr_format(SR_TEMP_DIR_PREFIX "%s", path) : NULL;
}

/* The files can do without a temp directory that home refuses. */
static int make_in(size_t index, void *context, struct sr_error *err)
{
    const struct crowded *crowded = context;
    struct sr_pass *pass = crowded->pass;
    struct sr_change *directory = crowded->directories[index];
    directory->first_temp_dir = 1 + index * MAX_TEMP_DIRS;
    while (directory->temp_dir_count < MIN(directory->queued / FILES_PER_TEMP_DIR, MAX_TEMP_DIRS)) {
        SR_FREE char *key = next_temp_dir_key(pass, directory);
        if (!key)
            return sr_fail_memory(err);
        if (sr_ledger_save(pass->ledger, &(struct sr_entry){key, .kind = SR_ENTRY_REMARK}, err) < 0)
            return -1;
        if (mkdirat(pass->destination, sr_after_prefix(key, SR_TEMP_DIR_PREFIX), S_IRWXU) < 0)
            return sr_remove_temp_dir(pass, key, err);
        directory->temp_dir_count++;
    }
    return 0;
}

int sr_make_temp_dirs(struct sr_pass *pass, size_t file_count, struct sr_error *err)
{
    struct crowded crowded = {.pass = pass};
    size_t count = 0;
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        if (change->queued >= CROWD && (size_t)change->queued * MAX_CROWDED >= file_count)
            crowded.directories[count++] = change;
    }
    return sr_copy_threads_run(count, SR_MAX_COPY_THREADS, make_in, &crowded, err);
}

/* What someone else has put in it, or in its place, is not ours to remove. But the remains of a
 * file that failed are, and the next pass does that. */
int sr_remove_temp_dir(struct sr_pass *pass, const char *key, struct sr_error *err)
{
    const char *path = sr_after_prefix(key, SR_TEMP_DIR_PREFIX);
    int cause = unlinkat(pass->destination, path, AT_REMOVEDIR) < 0 ? errno : 0;
    bool has_entries = cause == ENOTEMPTY || cause == EEXIST;
    if (has_entries && pass->failure_count)
        return 0;
    if (cause && !has_entries && cause != EPERM && !sr_is_out_of_reach(cause))
        return sr_fail(err, "cannot remove \"%s\" at home: %m", path);
    return sr_ledger_forget(pass->ledger, key, err);
}

int sr_remove_temp_dirs(struct sr_pass *pass, struct sr_change *directory, struct sr_error *err)
{
    while (directory->temp_dir_count > 0) {
        directory->temp_dir_count--;
        SR_FREE char *key = next_temp_dir_key(pass, directory);
        if ((key ? sr_remove_temp_dir(pass, key, err) : sr_fail_memory(err)) < 0)
            return -1;
    }
    return 0;
}
