/* The steps that all modes share: choose the mode, stage in, and build the job's mount
 * namespace. Where a mode that the job did not ask for cannot be had, it falls back to shared. */
#include "node/workdir/workdir.h"

#include <fcntl.h>

#include "lib/job/step.h"
#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/fs/overlayfs.h"
#include "node/fs/path.h"
#include "node/mounts/fixed_paths.h"
#include "node/report/reply.h"
#include "node/route/login.h"
#include "node/route/route.h"
#include "node/run/namespace.h"
#include "node/run/private_tmp.h"
#include "node/stage/deliver.h"
#include "node/stream/fetch.h"
#include "node/workdir/destination.h"
#include "node/workdir/inputs.h"

/* The watch on the job's opens covers a whole mount, which must not be the root file system. */
static bool is_on_os_disk(const struct sr_run *run)
{
    struct stat data, root;
    return stat(run->data_dir, &data) < 0 || stat("/", &root) < 0 || data.st_dev == root.st_dev;
}

static int mount_scratch(const struct sr_run *run, struct sr_error *err)
{
    sr_act_as_user(true);
    int made = sr_works_in_tmp(run) ? sr_make_directories(run->view, 0700, err) : 0;
    sr_act_as_user(false);
    SR_CLOSE int view = made < 0 ? -1 : sr_open_view(run, err);
    if (view < 0)
        return -1;
    SR_FREE char *tree = sr_run_tree(run);
    SR_CLOSE int source = tree ? open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return source < 0 ? sr_fail(err, "cannot open the job's scratch directory: %m")
                      : sr_bind(source, view, err);
}

static bool user_can(const char *path, int rights)
{
    SR_AS_USER;
    return faccessat(AT_FDCWD, path, rights, AT_EACCESS) == 0;
}

static int mount_overlay(const struct sr_run *run, struct sr_error *err)
{
    SR_FREE char *layers = sr_run_data(run, SR_LAYERS_DIR);
    SR_FREE char *hidden = sr_mount_below(run->view);
    if (hidden)
        return sr_fail(err, "it would hide the mount at \"%s\"", hidden);
    int rights =
        X_OK | (user_can(run->view, R_OK) ? R_OK : 0) | (user_can(run->view, W_OK) ? W_OK : 0);
    SR_CLOSE int lower = sr_open_view(run, err);
    if (lower < 0 || (layers ? sr_overlay_mount(lower, layers, err) : sr_fail_memory(err)) < 0)
        return -1;
    if (!user_can(run->view, rights))
        return sr_fail(err, "your rights there come from an ACL, which an overlay does not heed");
    return 0;
}

static int mount_directories(const struct sr_run *run, struct sr_error *err)
{
    if (sr_private_tmp_mount_all(run, err) < 0)
        return -1;
    if (run->mode == SR_WORKDIR_OVERLAY)
        return mount_overlay(run, err);
    bool needs_mount = sr_works_in_tmp(run) || is_on_os_disk(run);
    return run->mode == SR_WORKDIR_SCRATCH && needs_mount ? mount_scratch(run, err) : 0;
}

struct setup {
    const struct sr_config *config;
    const struct sr_options *options;
    const struct sr_run *run;
    bool lacks_directories;
};

static int mount_all(void *context, struct sr_error *err)
{
    struct setup *setup = context;
    setup->lacks_directories = mount_directories(setup->run, err) < 0;
    if (setup->lacks_directories)
        return -1;
    if (sr_fixed_paths_mount(setup->config, setup->run, err) == 0)
        return 0;
    sr_reply(SR_REPLY_EXIT, "%d", SR_EXIT_MOUNT_FAILED);
    return -1;
}

static int stage_in(const struct setup *setup, struct sr_error *err)
{
    const struct sr_run *run = setup->run;
    SR_STRV struct sr_strv paths = {0};
    if (sr_inputs_at_home(setup->config, setup->options, &paths, err) < 0)
        return -1;
    SR_FREE char *scratch = sr_run_data(run, SR_WORK_DIR);
    SR_FREE char *upper = sr_run_data(run, SR_UPPER_DIR);
    if (!scratch || !upper)
        return sr_fail_memory(err);
    const struct sr_stage_in_plan plan = {
        .paths = &paths,
        .destination = run->destination ? run->destination : run->work_dir,
        .scratch = scratch,
        .upper = run->mode == SR_WORKDIR_OVERLAY ? upper : NULL,
        .state_dir = run->state_dir,
        .sends_scratch_home = run->mode == SR_WORKDIR_SCRATCH,
    };
    struct sr_route route = sr_route_choose(setup->config, run);
    if (sr_stream_stage_in(&route, &plan, err) < 0)
        return -1;
    sr_route_report(setup->config, run, &route);
    return 0;
}

static enum sr_workdir_mode wanted_mode(const struct sr_config *config,
                                        const struct sr_options *options, const struct sr_run *run)
{
    enum sr_workdir_mode mode =
        options->has_workdir_mode ? options->workdir_mode : config->pools[0].workdir_mode;
    if (sr_works_in_tmp(run))
        return SR_WORKDIR_SCRATCH;
    if (mode != SR_WORKDIR_AUTO)
        return mode;
    /* An overlay hides the job's files and locks from others, so it takes a wish to narrow them. */
    bool narrows_output =
        options->has_stage_out && sr_is_in_remote_region(config) && run->node_count == 1;
    return narrows_output ? SR_WORKDIR_OVERLAY : SR_WORKDIR_SHARED;
}

static int set_view(struct sr_run *run, struct sr_error *err)
{
    free(SR_TAKE(run->view));
    if (run->mode == SR_WORKDIR_SHARED)
        return 0;
    bool keeps_path = run->mode == SR_WORKDIR_OVERLAY || sr_works_in_tmp(run);
    run->view = keeps_path ? strdup(run->work_dir) : sr_run_data(run, SR_WORK_DIR);
    return run->view ? 0 : sr_fail_memory(err);
}

/* Returns 1 if it is the mode that cannot be had, and not something else that failed. */
static int try_mode(const struct sr_config *config, const struct sr_options *options,
                    struct sr_run *run, struct sr_error *err)
{
    SR_FREE char *layers = sr_run_data(run, SR_LAYERS_DIR);
    if (run->mode != SR_WORKDIR_SHARED && !run->destination) {
        sr_error_set(err, "it is not on a shared file system, and goes with the VM");
        return 1;
    }
    if (!layers || set_view(run, err) < 0)
        return sr_fail_memory(err);
    if (run->mode != SR_WORKDIR_SHARED) {
        sr_log_in_ahead(config, run);
        sr_stamp_start(run);
    }
    struct setup setup = {config, options, .run = run};
    if ((run->mode == SR_WORKDIR_OVERLAY && sr_overlay_make_layers(layers, err) < 0) ||
        stage_in(&setup, err) < 0)
        return -1;
    if (sr_namespace_create(run->job_id, mount_all, &setup, err) == 0)
        return 0;
    return run->mode == SR_WORKDIR_OVERLAY && setup.lacks_directories ? 1 : -1;
}

static int discard_layers(const struct sr_run *run, struct sr_error *err)
{
    SR_FREE char *layers = sr_run_data(run, SR_LAYERS_DIR);
    SR_FREE char *ledger = sr_path_join(run->state_dir, SR_FILES_LEDGER ".ledger");
    if (!layers || !ledger)
        return sr_fail_memory(err);
    unlink(ledger);
    return sr_remove_tree(layers, err);
}

int sr_workdir_create(const struct sr_config *config, const struct sr_options *options,
                      struct sr_run *run, struct sr_error *err)
{
    run->mode = wanted_mode(config, options, run);
    const char *name = sr_workdir_mode_names[run->mode];
    bool is_explicit = options->has_workdir_mode && options->workdir_mode != SR_WORKDIR_AUTO;
    if (is_explicit && options->workdir_mode == SR_WORKDIR_OVERLAY && sr_works_in_tmp(run))
        return sr_fail(err, "no overlay for \"%s\": a job's /tmp is its own; use scratch",
                       run->work_dir);
    int result = try_mode(config, options, run, err);
    if (result <= 0)
        return result;
    sr_error_prefix(err, "no %s for \"%s\"", name, run->work_dir);
    if (is_explicit || (sr_works_in_tmp(run) && run->is_batch))
        return -1;
    sr_reply(SR_REPLY_SAY, "%s; the job runs in shared mode", err->text);
    run->mode = SR_WORKDIR_SHARED;
    return discard_layers(run, err) < 0 || try_mode(config, options, run, err) != 0 ? -1 : 0;
}

static int download(void *context, struct sr_error *err)
{
    const struct setup *setup = context;
    SR_FREE char *mounts = sr_run_data(setup->run, SR_MOUNTS_DIR);
    return mounts ? sr_inputs_download(setup->config, setup->options, setup->run, mounts, err)
                  : sr_fail_memory(err);
}

int sr_workdir_download(const struct sr_config *config, const struct sr_options *options,
                        const struct sr_run *run, struct sr_error *err)
{
    struct setup setup = {config, options, .run = run};
    return run->mounts ? sr_base_namespace_visit(run->job_id, download, &setup, err) : 0;
}

static int refresh_view(void *context, struct sr_error *err)
{
    const struct sr_run *run = context;
    SR_CLOSE int view = sr_open_view(run, err);
    return view < 0 ? -1 : sr_overlay_refresh(view, err);
}

void sr_workdir_refresh(const struct sr_run *run)
{
    struct sr_error ignored;
    if (run->mode == SR_WORKDIR_OVERLAY)
        sr_namespace_visit(run->job_id, refresh_view, (void *)run, &ignored);
}

static int make_as_user(void *path, struct sr_error *err)
{
    SR_AS_USER;
    return sr_make_directories(path, 0700, err);
}

int sr_workdir_extend(const struct sr_run *run, const char *step_dir, struct sr_error *err)
{
    const char *below = run->view && step_dir ? sr_path_below(step_dir, run->view) : NULL;
    if (!below || sr_equal(below, ".") || run->node_count == 1)
        return 0;
    return sr_namespace_visit(run->job_id, make_as_user, (void *)step_dir, err);
}
