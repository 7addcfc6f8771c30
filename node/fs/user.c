/* Switches one thread's effective uid and gid between root and the job's user. */
#include "node/fs/user.h"

#include <grp.h>
#include <sys/syscall.h>

static struct {
    uid_t uid;
    gid_t gid;
    bool is_selected;
    bool is_fixed;
} current;

static _Thread_local bool is_acting;

/* The C library's seteuid() and setegid() would switch all threads. */
static bool take_uid(uid_t uid)
{
    return syscall(SYS_setresuid, -1, uid, -1) == 0;
}

static bool take_gid(gid_t gid)
{
    return syscall(SYS_setresgid, -1, gid, -1) == 0;
}

int sr_user_select(const struct sr_user *user, struct sr_error *err)
{
    if (setgroups(user->group_count, user->groups) < 0)
        return sr_fail(err, "cannot take the groups of uid %u: %m", user->uid);
    current.uid = user->uid;
    current.gid = user->gid;
    current.is_selected = true;
    return 0;
}

int sr_user_deselect(void)
{
    current.is_selected = false;
    return setgroups(0, NULL);
}

void sr_user_select_self(void)
{
    current.uid = geteuid();
    current.gid = getegid();
    current.is_fixed = true;
}

uid_t sr_user_uid(void)
{
    return current.uid;
}

gid_t sr_user_gid(void)
{
    return current.gid;
}

bool sr_act_as_user(bool as_user)
{
    bool before = is_acting;
    if (as_user == before || current.is_fixed)
        return before;
    int saved = errno;
    bool switched = as_user ? current.is_selected && take_gid(current.gid) && take_uid(current.uid)
                            : take_uid(0) && take_gid(0);
    /* No caller could go on safely under the wrong identity. */
    if (!switched)
        abort();
    is_acting = as_user;
    errno = saved;
    return before;
}
