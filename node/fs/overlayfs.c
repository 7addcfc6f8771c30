/* The overlayfs mount call, with the options and the identity that an NFS lower layer needs. */
#include "node/fs/overlayfs.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/user.h"

int sr_overlayfs_make_layers(const char *layers, struct sr_error *err)
{
    SR_CLOSE int top = open(layers, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0 || mkdirat(top, "upper", 0700) < 0 || mkdirat(top, "work", 0700) < 0)
        return sr_fail(err, "cannot make directories in \"%s\": %m", layers);
    return 0;
}

/* An overlay reads its lower layer as whoever mounted it, and a server with root_squash lets root
 * read nothing. So mount with the user's ids, and with root's capabilities for the local layer. */
static int take_mounter_identity(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    setfsgid(sr_user_gid());
    setfsuid(sr_user_uid());
    if (syscall(SYS_capget, &header, sets) < 0)
        return -1;
    for (size_t i = 0; i < SR_COUNT(sets); i++)
        sets[i].effective = sets[i].permitted;
    return (int)syscall(SYS_capset, &header, sets);
}

/* The overlay's top shows the upper layer's owner, mode and times. */
static int copy_attributes(int lower, int upper)
{
    struct stat status;
    if (fstat(lower, &status) < 0 || fchown(upper, status.st_uid, status.st_gid) < 0 ||
        fchmod(upper, status.st_mode & ALLPERMS) < 0)
        return -1;
    return futimens(upper, (struct timespec[]){status.st_atim, status.st_mtim});
}

/* By descriptors, so that no user's path stands among the options. Without redirect_dir, renaming
 * a directory fails; metacopy and index would leave a file's bytes where we do not look. Without
 * xino, each refresh would give directories new inode numbers, which tree walkers take for an
 * attack. */
int sr_overlayfs_mount(int lower, const char *layers, struct sr_error *err)
{
    SR_CLOSE int top = open(layers, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SR_CLOSE int upper = openat(top, "upper", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (upper < 0 || copy_attributes(lower, upper) < 0)
        return sr_fail(err, "cannot prepare \"%s\": %m", layers);
    SR_FREE char *target = sr_fd_path(lower);
    SR_FREE char *options = sr_format("redirect_dir=on,metacopy=off,index=off,xino=on,"
                                      "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d/upper,"
                                      "workdir=/proc/self/fd/%d/work",
                                      lower, top, top);
    if (!target || !options)
        return sr_fail_memory(err);
    int result = 0;
    if (take_mounter_identity() < 0 ||
        mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options) < 0)
        result = sr_fail(err, "cannot mount the overlay: %m");
    setfsuid(0);
    setfsgid(0);
    return result;
}

int sr_overlayfs_refresh(int directory, struct sr_error *err)
{
    struct statfs system;
    if (fstatfs(directory, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
        return sr_fail(err, "cannot refresh the overlay: it is no longer in its place");
    SR_FREE char *target = sr_fd_path(directory);
    if (!target || mount(NULL, target, NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV, NULL) < 0)
        return sr_fail(err, "cannot refresh the overlay: %m");
    return 0;
}
