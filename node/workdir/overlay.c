/* The overlay mode: the job sees its usual directory through an overlayfs. It reads what is at
 * home, and its writes land in an upper layer on the scratch disk, which is sent home. */
#include <fcntl.h>

#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/fs/overlayfs.h"
#include "node/workdir/destination.h"
#include "node/workdir/mode.h"

static int prepare_overlay(const struct sr_config *config, struct sr_run *run, struct sr_error *err)
{
    (void)config;
    SR_FREE char *layers = sr_run_data(run, SR_LAYERS_DIR);
    if (!layers || !(run->view = strdup(run->work_dir)))
        return sr_fail_memory(err);
    return sr_overlayfs_make_layers(layers, err);
}

static bool user_can(const char *path, int rights)
{
    SR_AS_USER;
    return faccessat(AT_FDCWD, path, rights, AT_EACCESS) == 0;
}

static int mount_overlay(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *err)
{
    (void)config;
    SR_FREE char *layers = sr_run_data(run, SR_LAYERS_DIR);
    SR_FREE char *hidden = sr_mount_below(run->view);
    if (hidden)
        return sr_fail(err, "it would hide the mount at \"%s\"", hidden);
    int rights =
        X_OK | (user_can(run->view, R_OK) ? R_OK : 0) | (user_can(run->view, W_OK) ? W_OK : 0);
    SR_CLOSE int lower = sr_open_view(run, err);
    if (lower < 0 || (layers ? sr_overlayfs_mount(lower, layers, err) : sr_fail_memory(err)) < 0)
        return -1;
    if (!user_can(run->view, rights))
        return sr_fail(err, "your rights there come from an ACL, which an overlay does not heed");
    return 0;
}

static int refresh_overlay(const struct sr_run *run, struct sr_error *err)
{
    SR_CLOSE int view = sr_open_view(run, err);
    return view < 0 ? -1 : sr_overlayfs_refresh(view, err);
}

const struct sr_mode sr_overlay_mode = {
    .tree = SR_UPPER_DIR,
    .is_overlay = true,
    .refuses_tmp = true,
    .falls_back = true,
    .prepare = prepare_overlay,
    .mount = mount_overlay,
    .refresh = refresh_overlay,
};
