/* Sorts the items of --stage-in by where they are, and downloads those that are in a mount. */
#include "node/workdir/inputs.h"

#include "lib/job/mounts.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/run/scratch_disk.h"
#include "node/stage/download.h"
#include "node/workdir/mode.h"

int sr_inputs_at_home(const struct sr_config *config, const struct sr_options *options,
                      struct sr_strv *paths, struct sr_error *err)
{
    const char *path;
    sr_strv_foreach (item, &options->stage_in)
        if (!sr_stage_in_mount(config, item, &path) && sr_strv_add(paths, item) < 0)
            return sr_fail_memory(err);
    return 0;
}

static void make_room(const void *run, int64_t bytes)
{
    sr_scratch_disk_make_room(run, bytes);
}

int sr_inputs_download(const struct sr_config *config, const struct sr_options *options,
                       const struct sr_run *run, const char *mounts_dir, struct sr_error *err)
{
    SR_STRV struct sr_strv sources = {0};
    sr_strv_foreach (item, &options->stage_in) {
        const char *path;
        const struct sr_mount *mount = sr_stage_in_mount(config, item, &path);
        if (!mount)
            continue;
        SR_FREE char *source = sr_format("%s/%s/%s", mounts_dir, mount->section.name, path);
        SR_FREE char *tidy = source ? sr_path_tidy(source) : NULL;
        if (!tidy || sr_strv_add_unique(&sources, tidy) < 0)
            return sr_fail(err, "cannot download \"%s\": it is not a path inside the mount", item);
    }
    if (sources.count == 0)
        return 0;
    SR_FREE char *scratch = sr_run_data(run, SR_WORK_DIR);
    const struct sr_download_plan plan = {
        .sources = &sources,
        .scratch = scratch,
        .reserve = config->node.scratch_reserve,
        .state_dir = run->state_dir,
        .sends_scratch_home = sr_mode_of(run)->is_scratch,
        .make_room = make_room,
        .context = run,
    };
    return scratch ? sr_download(&plan, err) : sr_fail_memory(err);
}
