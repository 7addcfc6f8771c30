#include "plugin/node/job/rescue.h"

#include <ftw.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "plugin/node/job/destination.h"
#include "plugin/node/job/mount_log.h"
#include "plugin/node/job/notices.h"
#include "plugin/node/stage/deliver.h"
#include "plugin/node/stage/path.h"
#include "plugin/node/stage/progress.h"

/* The tree on the scratch disk, and the place of its ledgers among the run's records. */
#define UNSENT_DIR "unsent"

enum { OPEN_DIRECTORIES = 16 };

static char *name_at_home(const struct sr_config *config, const struct sr_run *run)
{
    return sr_format("sregion-%s-%s-unsent", run->label, config->self.name);
}

static int move_file(const char *from, const char *directory, const char *name,
                     struct sr_error *err)
{
    SR_FREE char *to = sr_path_join(directory, name);
    SR_FREE char *parent = to ? sr_path_parent(to) : NULL;
    if (!parent || sr_make_directories(parent, 0700, err) < 0)
        return parent ? -1 : sr_fail_memory(err);
    sr_progress();
    if (rename(from, to) < 0 && errno != ENOENT)
        return sr_fail(err, "cannot take \"%s\" out of the cache: %m", from);
    return 0;
}

/* No user can enter the cache or the tree, so their paths are root's. */
static int take_from_cache(const struct sr_run_mount *mount, void *top, struct sr_error *err)
{
    SR_STRV struct sr_strv paths = {0};
    if (!sr_share_is_fuse(mount->share.mount) || access(mount->share.cache_dir, F_OK) < 0)
        return 0;
    SR_FREE char *directory = sr_path_join(top, mount->name);
    if (!directory || sr_share_list_unsent(&mount->share, &paths, err) < 0)
        return directory ? -1 : sr_fail_memory(err);
    sr_strv_foreach (path, &paths)
        if (move_file(path, directory, sr_share_name_of_cached(&mount->share, path), err) < 0)
            return -1;
    if (paths.count) {
        sr_error_set(err,
                     "what did not reach the mount \"%s\" is saved in \"%s/%s\"; a file that was "
                     "still open may be incomplete",
                     mount->name, sr_path_name(top), mount->name);
        sr_tell(mount->run, "%s", err->text);
        sr_mount_log(mount, err->text);
    }
    return sr_remove_tree(mount->share.cache_dir, err);
}

static int give_to_user(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind;
    if (place->level == 0 || status->st_uid == sr_user_uid())
        return 0;
    return lchown(path, sr_user_uid(), sr_user_gid());
}

static int send_tree(const struct sr_config *config, const struct sr_run *run, const char *tree,
                     struct sr_error *err)
{
    struct sr_delivery_totals totals = {0};
    const struct sr_strv none = {0};
    SR_FREE char *state_dir = sr_path_join(run->state_dir, UNSENT_DIR);
    SR_CLOSE int notices = state_dir ? sr_notices_open(run, err) : sr_fail_memory(err);
    if (notices < 0 || sr_make_directories(state_dir, 0700, err) < 0)
        return -1;
    if (nftw(tree, give_to_user, OPEN_DIRECTORIES, FTW_PHYS) < 0)
        return sr_fail(err, "cannot give \"%s\" to the job's user: %m", tree);
    SR_FREE char *fallback = run->home ? NULL : sr_find_shared_directory(config, NULL);
    if (!run->home && !fallback)
        return sr_fail(err, "there is no home for the files that did not reach their mount");
    const struct sr_delivery_plan plan = {
        .tree = tree,
        .home = run->home ? run->home : fallback,
        .state_dir = state_dir,
        .job = run->label,
        .node = config->self.name,
        .markers = &none,
        .logs = &none,
        .notices = notices,
        .is_final = true,
    };
    return sr_deliver(&plan, &totals, err);
}

int sr_rescue_unsent(const struct sr_config *config, const struct sr_run *run, struct sr_error *err)
{
    if (!run->mounts)
        return 0;
    SR_FREE char *tree = sr_run_data(run, UNSENT_DIR);
    SR_FREE char *name = name_at_home(config, run);
    SR_FREE char *top = tree && name ? sr_path_join(tree, name) : NULL;
    if (!top)
        return sr_fail_memory(err);
    if (sr_mounts_visit(config, run, take_from_cache, top, err) < 0)
        return -1;
    return access(top, F_OK) < 0 ? 0 : send_tree(config, run, tree, err);
}
