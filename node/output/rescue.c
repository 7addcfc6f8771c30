/* Moves files out of a stopped FUSE daemon's cache, and delivers them, and whatever else was set
 * aside, to directories of their own in the run's destination. */
#include "node/output/rescue.h"

#include <ftw.h>
#include <limits.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/mounts/log.h"
#include "node/process/progress.h"
#include "node/report/notices.h"
#include "node/stage/deliver.h"
#include "node/workdir/destination.h"

/* Each names a tree on the scratch disk, and the place of its ledgers among the run's records. */
#define UNSENT_DIR "unsent"
#define WITHHELD_DIR "withheld"
#define DEEP_DIR "deep"

enum { OPEN_DIRECTORIES = 16, LONGEST_STEM = NAME_MAX - 20 };

typedef int file_visitor(const char *path, const struct stat *status, int kind, struct FTW *place);

/* All that a tree holds is in one directory, which has this name at home too. */
static char *top_of(const struct sr_config *config, const struct sr_run *run, const char *part)
{
    return sr_format("%s/%s/sregion-%s-%s-%s", run->data_dir, part, run->label, config->self.name,
                     part);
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

static bool has_sibling(const char *path, const char *name)
{
    SR_FREE char *sibling = sr_format("%.*s%s", (int)(sr_path_name(path) - path), path, name);
    return sibling && access(sibling, F_OK) == 0;
}

/* NAME.partial, or NAME.2.partial if the job has a file of that name too. */
static char *partial_name(const char *from, const char *to)
{
    char *name = sr_format("%.*s.partial", LONGEST_STEM, sr_path_name(to));
    for (unsigned n = 2; name && (has_sibling(from, name) || has_sibling(to, name)); n++) {
        free(name);
        name = sr_format("%.*s.%u.partial", LONGEST_STEM, sr_path_name(to), n);
    }
    return name;
}

static int take_file(const struct sr_run_mount *mount, const char *path, const char *directory,
                     struct sr_error *err)
{
    const char *name = sr_share_name_of_cached(&mount->share, path);
    if (access(path, F_OK) < 0 || sr_share_cached_is_whole(&mount->share, path))
        return move_file(path, directory, name, err);
    SR_FREE char *usual = sr_path_join(directory, name);
    SR_FREE char *last = usual ? partial_name(path, usual) : NULL;
    SR_FREE char *partial =
        last ? sr_format("%.*s%s", (int)(sr_path_name(name) - name), name, last) : NULL;
    if (!partial)
        return sr_fail_memory(err);
    sr_tell(mount->run,
            "\"%s\" on the mount \"%s\" was not fetched in full, and is saved as \"%s\"; it may "
            "have zeroes where the job did not write",
            name, mount->name, partial);
    return move_file(path, directory, partial, err);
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
    if (paths.count)
        sr_run_raise_flag(mount->run, SR_MOUNT_FAILED_FLAG);
    sr_strv_foreach (path, &paths)
        if (take_file(mount, path, directory, err) < 0)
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

static int send_tree(const struct sr_config *config, const struct sr_run *run, const char *part,
                     file_visitor *give, struct sr_error *err)
{
    struct sr_delivery_totals totals = {0};
    const struct sr_strv none = {0};
    SR_FREE char *tree = sr_run_data(run, part);
    SR_FREE char *state_dir = sr_path_join(run->state_dir, part);
    if (!tree || !state_dir)
        return sr_fail_memory(err);
    if (access(tree, F_OK) < 0)
        return 0;
    SR_CLOSE int notices = sr_notices_open(run, err);
    if (notices < 0 || sr_make_directories(state_dir, 0700, err) < 0)
        return -1;
    if (give && nftw(tree, give, OPEN_DIRECTORIES, FTW_PHYS) < 0)
        return sr_fail(err, "cannot give \"%s\" to the job's user: %m", tree);
    SR_FREE char *fallback = run->destination ? NULL : sr_find_shared_directory(config, NULL);
    if (!run->destination && !fallback)
        return sr_fail(err, "there is no home for the files that did not reach their mount");
    const struct sr_delivery_plan plan = {
        .tree = tree,
        .destination = run->destination ? run->destination : fallback,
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
    SR_FREE char *top = top_of(config, run, UNSENT_DIR);
    if (!top)
        return sr_fail_memory(err);
    if (sr_mounts_visit(config, run, take_from_cache, top, err) < 0) {
        sr_run_raise_flag(run, SR_MOUNT_FAILED_FLAG);
        return -1;
    }
    return send_tree(config, run, UNSENT_DIR, give_to_user, err);
}

char *sr_withheld_dir(const struct sr_config *config, const struct sr_run *run)
{
    return top_of(config, run, WITHHELD_DIR);
}

char *sr_deep_dir(const struct sr_config *config, const struct sr_run *run)
{
    return top_of(config, run, DEEP_DIR);
}

/* These came from the job's tree, so they keep their owners: the job may have renamed a file that
 * its user cannot read. */
int sr_send_set_aside(const struct sr_config *config, const struct sr_run *run,
                      struct sr_error *err)
{
    if (send_tree(config, run, DEEP_DIR, NULL, err) < 0)
        return -1;
    return send_tree(config, run, WITHHELD_DIR, NULL, err);
}
