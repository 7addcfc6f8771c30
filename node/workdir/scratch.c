/* The scratch mode: the job starts in an empty directory on the scratch disk, and what it leaves
 * there is sent to its destination. A job whose directory is in /tmp sees that tree at its usual
 * path. */
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/workdir/destination.h"
#include "node/workdir/mode.h"

static int prepare_scratch(const struct sr_config *config, struct sr_run *run, struct sr_error *err)
{
    (void)config;
    run->view = sr_works_in_tmp(run) ? strdup(run->work_dir) : sr_run_tree(run);
    return run->view ? 0 : sr_fail_memory(err);
}

/* The watch on the job's opens covers a whole mount, which must not be the root file system. */
static bool is_on_os_disk(const struct sr_run *run)
{
    struct stat data, root;
    return stat(run->data_dir, &data) < 0 || stat("/", &root) < 0 || data.st_dev == root.st_dev;
}

static int mount_scratch(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *err)
{
    (void)config;
    if (!sr_works_in_tmp(run) && !is_on_os_disk(run))
        return 0;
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

const struct sr_mode sr_scratch_mode = {
    .tree = SR_WORK_DIR,
    .is_scratch = true,
    .prepare = prepare_scratch,
    .mount = mount_scratch,
};
