/* Gives up root for good. */
#pragma once

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

/* Takes the user's uid, gid and groups. Returns -1 with errno set. */
static inline int sr_become_user(const struct passwd *user)
{
    if (initgroups(user->pw_name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0)
        return -1;
    return setuid(user->pw_uid);
}
