/* Drops an NFS mount's cached names, by a remount that changes no option. */
#include "node/fs/nfs_cache.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "lib/util/cleanup.h"
#include "lib/util/log.h"
#include "node/fs/user.h"

enum { MAX_CLIMB = 2048 };

static int open_directory(int base, const char *path)
{
    SR_AS_USER;
    return openat(base, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The directory may itself be one of the names that the node takes for missing. */
static int open_nearest(const char *path)
{
    SR_FREE char *rest = strdup(path);
    for (char *slash; rest && (slash = strrchr(rest, '/')); *slash = '\0') {
        int directory = open_directory(AT_FDCWD, rest);
        if (directory >= 0)
            return directory;
    }
    return -1;
}

/* A directory that is in use stays cached, with its listing, unless it is asked about. */
static bool is_live_nfs(int directory)
{
    SR_AS_USER;
    struct statfs system;
    struct statx fresh;
    return fstatfs(directory, &system) == 0 && system.f_type == NFS_SUPER_MAGIC &&
           statx(directory, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &fresh) == 0;
}

/* The kernel takes only the top of a mount. */
static int pick_file_system(int directory)
{
    SR_CLOSE int here = open_directory(directory, ".");
    for (int climbed = 0; here >= 0 && climbed < MAX_CLIMB; climbed++) {
        int picked = (int)syscall(SYS_fspick, here, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);
        if (picked >= 0 || errno != EINVAL)
            return picked;
        SR_CLOSE int below = here;
        here = open_directory(below, "..");
    }
    return -1;
}

/* A remount that changes nothing drops the unused names of that one file system. */
bool sr_nfs_forget_names(const char *path)
{
    SR_CLOSE int directory = path ? open_nearest(path) : -1;
    if (directory < 0 || !is_live_nfs(directory))
        return false;
    SR_CLOSE int picked = pick_file_system(directory);
    if (picked < 0 || syscall(SYS_fsconfig, picked, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
        sr_log(LOG_WARNING, "cannot drop the NFS cache, so a job may miss new files: %m");
    return true;
}
