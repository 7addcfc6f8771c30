#include "plugin/node/job/mount_choice.h"

#include "lib/job/groups.h"
#include "lib/job/mounts.h"
#include "lib/util/text.h"
#include "plugin/node/job/mounts.h"

static bool any_is_for_groups(const struct sr_config *config)
{
    for (size_t i = 0; i < config->mount_count; i++)
        if (config->mounts[i].groups.count)
            return true;
    return false;
}

int sr_mounts_choose(const struct sr_config *config, const struct sr_options *options,
                     const char *account, struct sr_run *run, struct sr_error *err)
{
    struct sr_job_mounts mounts = {0};
    SR_STRV struct sr_strv groups = {0};
    const struct sr_mount_request request = {
        .options = options,
        .pool = config->pools,
        .region = config->regions[0].section.name,
        .groups = &groups,
        .account = account,
    };
    if ((any_is_for_groups(config) && sr_user_groups(run->user.uid, &groups, err) < 0) ||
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
