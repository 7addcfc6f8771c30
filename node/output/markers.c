/* Decides whether a run's marker files can be trusted, and moves those that cannot out of its
 * tree. */
#include "node/output/markers.h"

#include <fcntl.h>

#include "lib/util/file.h"
#include "node/fs/path.h"
#include "node/mounts/uploads.h"
#include "node/output/rescue.h"
#include "node/process/progress.h"
#include "node/report/notices.h"
#include "node/stage/pass.h"

bool sr_markers_must_wait(const struct sr_config *config, const struct sr_run *run)
{
    return sr_run_has_flag(run, SR_MOUNT_FAILED_FLAG) || sr_uploads_are_pending(config, run);
}

/* Each node's epilog works alone, so none learns how the others' uploads end. */
static const char *doubt_of(const struct sr_config *config, const struct sr_run *run)
{
    if (sr_run_has_flag(run, SR_MOUNT_FAILED_FLAG))
        return "the job's mounts may lack some of what it wrote";
    if (sr_run_has_flag(run, SR_TOO_DEEP_FLAG))
        return "some of the job's directories are not in their place";
    if (run->node_count > 1 && sr_uploads_matter(config, run) &&
        !sr_run_has_flag(run, SR_UPLOADED_FLAG))
        return "the job ended before all of its nodes had confirmed their uploads";
    return NULL;
}

/* An earlier try may have moved a link of the user's to where this one needs a directory. */
static int move_marker(int tree, const char *path, const char *top, struct sr_error *err)
{
    const char *name = sr_path_name(path);
    SR_FREE char *parent = sr_path_parent(path);
    if (!parent || sr_make_directories(top, 0700, err) < 0)
        return parent ? -1 : sr_fail_memory(err);
    sr_progress();
    SR_CLOSE int withheld = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SR_CLOSE int to = withheld < 0 ? -1 : sr_make_beneath(withheld, parent);
    SR_CLOSE int from = to < 0 ? -1 : sr_open_beneath(tree, parent, O_PATH | O_DIRECTORY);
    if (from < 0 || renameat(from, name, to, name) < 0)
        return sr_fail(err, "cannot withhold the marker \"%.500s\": %m", path);
    return 0;
}

int sr_markers_withhold(const struct sr_config *config, const struct sr_run *run,
                        const struct sr_delivery_plan *plan, struct sr_error *err)
{
    const char *doubt = doubt_of(config, run);
    if (!doubt)
        return 0;
    size_t count;
    SR_CLEANUP(sr_pass_clear) struct sr_pass pass = {.plan = plan, .tree = -1, .destination = -1};
    if (sr_pass_open(&pass, err) < 0)
        return -1;
    SR_FREE struct sr_change **markers = sr_pass_files(&pass, true, &count);
    SR_FREE char *top = sr_withheld_dir(config, run);
    if (!markers || !top)
        return sr_fail_memory(err);
    if (count)
        sr_tell(run, "%s, so its markers are in \"%s\"", doubt, sr_path_name(top));
    for (size_t i = 0; i < count; i++)
        if (move_marker(pass.tree, markers[i]->path, top, err) < 0)
            return -1;
    return 0;
}
