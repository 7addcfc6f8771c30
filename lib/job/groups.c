/* Looks up a user's groups in the name service, with getgrouplist(). */
#include "lib/job/groups.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>

int sr_user_groups(uid_t uid, struct sr_strv *names, struct sr_error *err)
{
    int count = NGROUPS_MAX;
    SR_FREE gid_t *gids = calloc(count, sizeof(*gids));
    if (!gids)
        return sr_fail_memory(err);
    const struct passwd *user = getpwuid(uid);
    if (!user || getgrouplist(user->pw_name, user->pw_gid, gids, &count) < 0)
        return sr_fail(err, "cannot look up the groups of user %u", uid);
    for (int i = 0; i < count; i++) {
        const struct group *group = getgrgid(gids[i]);
        if (group && sr_strv_add(names, group->gr_name) < 0)
            return sr_fail_memory(err);
    }
    return 0;
}
