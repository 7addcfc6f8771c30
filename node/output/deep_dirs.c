/* Moves each directory that is past the limit of depth out of a run's tree, as a numbered piece,
 * and cuts the pieces again until all fit. */
#include "node/output/deep_dirs.h"

#include <fcntl.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/output/rescue.h"
#include "node/process/progress.h"
#include "node/report/notices.h"
#include "node/stage/pass.h"
#include "node/workdir/mode.h"

struct pieces {
    const char *name; /* of their directory, here and at home */
    int directory;
    unsigned count;
    struct sr_error *err;
};

int sr_refuse_depth(const struct sr_config *config, const struct sr_run *run, struct sr_error *err)
{
    SR_FREE char *top = sr_deep_dir(config, run);
    if (!top)
        return sr_fail_memory(err);
    return sr_fail(err, "a directory is " SR_TOO_DEEP "; it will come home in \"%s\"",
                   sr_path_name(top));
}

bool sr_may_have_cut_rename(const struct sr_run *run)
{
    return sr_mode_of(run)->is_overlay && sr_run_has_flag(run, SR_TOO_DEEP_FLAG);
}

static int open_piece(const struct pieces *pieces, unsigned number)
{
    SR_FREE char *name = sr_format("%u", number);
    return name ? sr_open_beneath(pieces->directory, name, O_RDONLY | O_DIRECTORY) : -1;
}

static int note_place(const struct pieces *pieces, const char *piece, const char *place)
{
    SR_FREE char *name = sr_format("%s.path", piece);
    SR_CLOSE int fd =
        name ? sr_open_beneath(pieces->directory, name, O_WRONLY | O_CREAT | O_TRUNC) : -1;
    if (fd < 0 || fchown(fd, sr_user_uid(), sr_user_gid()) < 0)
        return -1;
    return sr_write_all(fd, place, strlen(place));
}

/* `place` is the directory's path as it would be at home. */
static int cut(struct pieces *pieces, int tree, const struct sr_change *change, const char *place)
{
    SR_FREE char *piece = sr_format("%u", ++pieces->count);
    SR_CLOSE int parent = sr_open_beneath(tree, change->parent->path, O_PATH | O_DIRECTORY);
    sr_progress();
    if (!piece || parent < 0 || note_place(pieces, piece, place) < 0 ||
        renameat(parent, sr_path_name(change->path), pieces->directory, piece) < 0)
        return sr_fail(pieces->err, "cannot move a directory that is too deep: %m");
    return 0;
}

static int cut_from_piece(struct pieces *pieces, unsigned number)
{
    SR_CLEANUP(sr_changes_clear) struct sr_changes changes = {0};
    SR_FREE char *top = sr_format("%s/%u", pieces->name, number);
    SR_CLOSE int tree = top ? open_piece(pieces, number) : -1;
    if (tree < 0)
        return sr_fail(pieces->err, "cannot open a directory that is too deep: %m");
    if (sr_changes_scan(tree, false, &changes, pieces->err) < 0)
        return -1;
    for (size_t i = 1; i < changes.count; i++) {
        struct sr_change *change = changes.items[i];
        SR_FREE char *place = sr_path_join(top, change->path);
        if (!place)
            return sr_fail_memory(pieces->err);
        change->is_too_deep = change->kind == SR_CHANGE_DIRECTORY && sr_path_is_too_deep(place);
        if (change->is_too_deep && !change->parent->is_too_deep &&
            cut(pieces, tree, change, place) < 0)
            return -1;
    }
    return 0;
}

static int cut_all(struct pieces *pieces, const struct sr_delivery_plan *plan)
{
    SR_CLEANUP(sr_pass_clear) struct sr_pass pass = {.plan = plan, .tree = -1, .destination = -1};
    if (sr_pass_open(&pass, pieces->err) < 0)
        return -1;
    for (size_t i = 0; i < pass.changes.count; i++) {
        const struct sr_change *change = pass.changes.items[i];
        if (change->is_too_deep && change->is_selected &&
            cut(pieces, pass.tree, change, change->path) < 0)
            return -1;
    }
    for (unsigned number = 1; number <= pieces->count; number++)
        if (cut_from_piece(pieces, number) < 0)
            return -1;
    return 0;
}

int sr_cut_deep_directories(const struct sr_config *config, const struct sr_run *run,
                            const struct sr_delivery_plan *plan, struct sr_error *err)
{
    SR_FREE char *top = sr_deep_dir(config, run);
    if (!top || sr_make_directories(top, 0700, err) < 0)
        return top ? -1 : sr_fail_memory(err);
    SR_CLOSE int directory = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct pieces pieces = {sr_path_name(top), directory, .err = err};
    for (int earlier; (earlier = open_piece(&pieces, pieces.count + 1)) >= 0; close(earlier))
        pieces.count++;
    if (sr_run_raise_flag(run, SR_TOO_DEEP_FLAG))
        sr_tell(run,
                "what is too deep is in \"%s\", in pieces: the directory N belongs at the path in "
                "N.path",
                pieces.name);
    return cut_all(&pieces, plan);
}
