/* Decides on the node which mounts a job may have, from its AdminComment, its user's groups and
 * its account. */
#include "node/mounts/choice.h"

#include <grp.h>

#include "lib/job/mounts.h"
#include "lib/job/notes.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/mounts/list.h"

static int read_note(const struct sr_job *job, struct sr_options *options, struct sr_error *err)
{
    SR_FREE char *list = sr_note_value(job->admin_comment, SR_MOUNTS_NOTE);
    if (!list)
        return sr_fail_memory(err);
    return *list ? sr_options_set(options, "mount", list, err) : 0;
}

static bool has_gid(const struct sr_user *user, gid_t gid)
{
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == gid)
            return true;
    return user->gid == gid;
}

/* Slurm has supplied the user's gids, so the node need not know the user. */
static int add_own_groups(const struct sr_mount *mount, const struct sr_user *user,
                          struct sr_strv *own)
{
    sr_strv_foreach (name, &mount->groups) {
        const struct group *group = getgrnam(name);
        if (!group)
            sr_log(LOG_WARNING, "cannot look up the group \"%s\" of mount \"%s\"", name,
                   mount->section.name);
        else if (has_gid(user, group->gr_gid))
            return sr_strv_add_unique(own, name);
    }
    return 0;
}

/* The name service is asked only about the mounts that the request names. */
static int find_groups(const struct sr_config *config, const struct sr_mount_request *request,
                       const struct sr_user *user, struct sr_strv *own, struct sr_error *err)
{
    const struct sr_strv *stage_in = &request->options->stage_in;
    const struct sr_strv *lists[] = {&request->options->mounts, &request->pool->mounts, stage_in};
    for (size_t i = 0; i < SR_COUNT(lists); i++) {
        sr_strv_foreach (item, lists[i]) {
            const char *path;
            const struct sr_mount *mount = lists[i] == stage_in
                                               ? sr_stage_in_mount(config, item, &path)
                                               : sr_config_mount(config, item, strcspn(item, ":"));
            if (mount && add_own_groups(mount, user, own) < 0)
                return sr_fail_memory(err);
        }
    }
    return 0;
}

int sr_mounts_choose(const struct sr_config *config, const struct sr_job *job,
                     const struct sr_options *step, struct sr_run *run, struct sr_error *err)
{
    struct sr_job_mounts mounts = {0};
    SR_STRV struct sr_strv groups = {0};
    SR_OPTIONS struct sr_options noted = {0};
    if (read_note(job, &noted, err) < 0)
        return -1;
    const struct sr_options options = {.mounts = noted.mounts, .stage_in = step->stage_in};
    const struct sr_mount_request request = {
        .options = &options,
        .pool = config->pools,
        .region = config->regions[0].section.name,
        .groups = &groups,
        .account = job->account,
    };
    if (find_groups(config, &request, &run->user, &groups, err) < 0 ||
        sr_job_mounts_resolve(config, &request, &mounts, err) < 0)
        return -1;
    for (size_t i = 0; i < mounts.count; i++) {
        const struct sr_job_mount *item = &mounts.items[i];
        if (sr_append(&run->mounts, "%s%s%s%s", i ? "," : "", item->mount->section.name,
                      item->read_only ? SR_READ_ONLY_MARK : "",
                      item->download_only ? SR_DOWNLOAD_MARK : "") < 0)
            return sr_fail_memory(err);
    }
    return 0;
}

int sr_mounts_check_step(const struct sr_config *config, const struct sr_options *options,
                         const struct sr_run *run, struct sr_error *err)
{
    SR_STRV struct sr_strv items = {0};
    if (run->mounts && sr_strv_split(&items, run->mounts, ',') < 0)
        return sr_fail_memory(err);
    sr_strv_foreach (wanted, &options->mounts) {
        SR_FREE char *guarded = sr_format("%s" SR_READ_ONLY_MARK, wanted);
        if (!guarded)
            return sr_fail_memory(err);
        /* The admin may have made it read-only. */
        if (sr_strv_has(&items, wanted) || sr_strv_has(&items, guarded))
            continue;
        return sr_fail(err,
                       "a step cannot have --mount=%s: the job's mounts on %s are made, and are: "
                       "%s; give --mount to sbatch or salloc",
                       wanted, config->self.name, run->mounts ? run->mounts : "none");
    }
    return 0;
}
