/* Covers /tmp and /var/tmp with overlays whose upper layers are in the run's directory, or with
 * bind mounts where an overlay fails. */
#include "node/run/private_tmp.h"

#include <fcntl.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/fs/overlayfs.h"
#include "node/fs/path.h"

static const struct tmp_dir {
    const char *path;
    const char *layers;
} tmp_dirs[] = {{"/tmp", "slash-tmp"}, {"/var/tmp", "var-tmp"}};

static const struct tmp_dir *find_tmp(const char *path)
{
    for (size_t i = 0; i < SR_COUNT(tmp_dirs); i++)
        if (sr_path_below(path, tmp_dirs[i].path))
            return &tmp_dirs[i];
    return NULL;
}

const char *sr_below_private_tmp(const char *path)
{
    return find_tmp(path) ? sr_path_below(path, find_tmp(path)->path) : NULL;
}

char *sr_private_tmp_tree(const struct sr_run *run, const char *path)
{
    return sr_format("%s/%s/upper", run->data_dir, find_tmp(path)->layers);
}

/* An overlay still shows what slurmd puts there, as sbcast has it do. Not every disk takes one. */
static int mount_one(const struct sr_run *run, const struct tmp_dir *tmp_dir, struct sr_error *err)
{
    SR_FREE char *layers = sr_run_data(run, tmp_dir->layers);
    SR_FREE char *tree = sr_private_tmp_tree(run, tmp_dir->path);
    SR_CLOSE int shared = open(tmp_dir->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!layers || !tree || shared < 0)
        return sr_fail(err, "cannot open \"%s\": %m", tmp_dir->path);
    if (access(layers, F_OK) < 0 &&
        (sr_make_directories(layers, 0700, err) < 0 || sr_overlayfs_make_layers(layers, err) < 0))
        return -1;
    if (sr_overlayfs_mount(shared, layers, err) == 0)
        return 0;
    SR_CLOSE int own = open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return own < 0 ? sr_fail(err, "cannot open \"%s\": %m", tree) : sr_bind(own, shared, err);
}

int sr_private_tmp_mount_all(const struct sr_run *run, struct sr_error *err)
{
    for (size_t i = 0; i < SR_COUNT(tmp_dirs); i++)
        if (mount_one(run, &tmp_dirs[i], err) < 0)
            return -1;
    return 0;
}
