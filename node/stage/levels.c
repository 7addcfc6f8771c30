/* Prepares and finishes the directories at home, one depth at a time. Those of one depth do not
 * depend on each other, so they are done in parallel. */
#include <search.h>

#include "node/fs/path.h"
#include "node/stage/copy_threads.h"
#include "node/stage/pass.h"

struct place {
    struct sr_change *directory;
    int rank; /* lower ones go first, and equal ones together */
    size_t index;
};

struct level {
    struct sr_pass *pass;
    const struct place *places;
    bool is_complete;
    void *entered; /* a search tree of directories, by their inodes at home */
};

static int depth_of(const struct sr_change *change)
{
    int depth = 0;
    while ((change = change->parent))
        depth++;
    return depth;
}

static int lowest_rank_first(const void *a, const void *b)
{
    const struct place *x = a, *y = b;
    if (x->rank != y->rank)
        return x->rank - y->rank;
    return (x->index > y->index) - (x->index < y->index);
}

/* A rename moves many of the ledger's entries, so nothing may run beside it. */
static size_t width_of(const struct sr_pass *pass, const struct place *places, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (places[i].directory->is_renamed)
            return 1;
    return sr_pass_width(pass);
}

static int by_home_inode(const void *a, const void *b)
{
    const struct sr_change *x = a, *y = b;
    return (x->home_inode > y->home_inode) - (x->home_inode < y->home_inode);
}

/* A link at home can lead two paths to one directory. So can a second name, which an overlay shows
 * to the job, and a home that ignores letter case. Copy threads would race for the names in it. */
static void look_for_aliases(struct level *level, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct sr_change *directory = level->places[i].directory;
        if (!directory->is_entered)
            continue;
        struct sr_change **first = tsearch(directory, &level->entered, by_home_inode);
        level->pass->has_aliases |= !first || *first != directory;
    }
}

static void keep_directory(void *directory)
{
    (void)directory;
}

static void level_clear(struct level *level)
{
    tdestroy(level->entered, keep_directory);
}

static int run_levels(struct level *level, bool goes_up, sr_thread_work *work, struct sr_error *err)
{
    const struct sr_changes *changes = &level->pass->changes;
    SR_FREE struct place *places = calloc(changes->count, sizeof(*places));
    size_t count = 0;
    if (!places)
        return sr_fail_memory(err);
    for (size_t i = 0; i < changes->count; i++) {
        struct sr_change *change = changes->items[i];
        if (change->kind == SR_CHANGE_DIRECTORY &&
            (goes_up ? change->is_entered : change->is_pending))
            places[count++] = (struct place){change, depth_of(change) * (goes_up ? -1 : 1), i};
    }
    qsort(places, count, sizeof(*places), lowest_rank_first);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && places[end].rank == places[start].rank)
            end++;
        level->places = places + start;
        size_t width = width_of(level->pass, level->places, end - start);
        if (sr_copy_threads_run(end - start, width, work, level, err) < 0)
            return -1;
        if (!goes_up)
            look_for_aliases(level, end - start);
    }
    return 0;
}

/* Names the change at home, and enters it if it is a directory. */
static void reach(struct sr_pass *pass, struct sr_change *change)
{
    struct sr_error cause;
    const struct sr_change *parent = change->parent;
    change->is_pending = !parent || parent->is_entered;
    if (!change->is_pending)
        return;
    change->home_path = sr_path_join(parent ? parent->home_path : ".", sr_path_name(change->path));
    int result = change->home_path ? 0 : sr_fail_memory(&cause);
    if (result == 0 && change->kind == SR_CHANGE_DIRECTORY)
        result = sr_enter_directory(pass, change, &cause);
    change->is_pending = result == 0;
    sr_note_result(pass, change, result, &cause);
}

static int enter(size_t index, void *context, struct sr_error *err)
{
    (void)err;
    const struct level *level = context;
    reach(level->pass, level->places[index].directory);
    return 0;
}

int sr_enter_directories(struct sr_pass *pass, struct sr_error *err)
{
    SR_CLEANUP(level_clear) struct level level = {.pass = pass};
    if (run_levels(&level, false, enter, err) < 0)
        return -1;
    for (size_t i = 0; i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        if (change->is_pending && change->kind != SR_CHANGE_DIRECTORY)
            reach(pass, change);
    }
    return 0;
}

static int leave(size_t index, void *context, struct sr_error *err)
{
    const struct level *level = context;
    return sr_leave_directory(level->pass, level->places[index].directory, level->is_complete, err);
}

int sr_leave_directories(struct sr_pass *pass, bool is_complete, struct sr_error *err)
{
    return run_levels(&(struct level){pass, .is_complete = is_complete}, true, leave, err);
}
