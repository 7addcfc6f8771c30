/* Unmounting in bounded time, whatever the server does. */
#include <fcntl.h>
#include <inttypes.h>
#include <libmount.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/mounts/kinds/share.h"
#include "node/process/bounded.h"

enum { DETACH_MS = 5000, ABORT_TRIES = 20, ABORT_PAUSE_MS = 100 };

SR_DEFINE_CLEANUP(unref_tablep, struct libmnt_table *, mnt_unref_table)

struct mounted {
    const char *target;
    bool is_there;
    bool may_have_unsent;
    bool is_alone; /* no other mount here shows the same file system, as a bind's source does */
};

static int is_twin(struct libmnt_fs *other, void *own)
{
    return other != own && mnt_fs_get_devno(other) == mnt_fs_get_devno(own);
}

/* From the kernel's table, since any look at the target itself may wait for the server. */
static int look_up(struct mounted *mounted, struct sr_error *err)
{
    SR_CLEANUP(unref_tablep)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *iterator = table ? mnt_new_iter(MNT_ITER_FORWARD) : NULL;
    if (!iterator)
        return sr_fail(err, "cannot read the table of mounts: %m");
    struct libmnt_fs *own = mnt_table_find_target(table, mounted->target, MNT_ITER_BACKWARD), *twin;
    if (own) {
        bool is_local = major(mnt_fs_get_devno(own)) != 0 ||
                        mnt_fs_match_fstype(own, "overlay,btrfs,zfs,tmpfs");
        mounted->is_there = true;
        mounted->may_have_unsent = !is_local && !sr_after_prefix(mnt_fs_get_vfs_options(own), "ro");
        mounted->is_alone = mnt_table_find_next_fs(table, iterator, is_twin, own, &twin) != 0;
    }
    mnt_free_iter(iterator);
    return 0;
}

static int write_back(const void *context, struct sr_error *err)
{
    const char *target = context;
    struct stat status;
    SR_CLOSE int fd = open(target, O_RDONLY | O_DIRECTORY);
    /* A server that squashes root still lets the owner in. */
    if (fd < 0 && errno == EACCES && stat(target, &status) == 0) {
        setfsgid(status.st_gid);
        setfsuid(status.st_uid);
        fd = open(target, O_RDONLY | O_DIRECTORY);
    }
    /* If not, there is still the writing back that each close() and the unmount do. */
    if (fd < 0 && errno == EACCES)
        return 0;
    return fd < 0 || syncfs(fd) < 0 ? sr_fail(err, "%m") : 0;
}

/* Fails the requests that wait for the server, which frees those who cannot be killed in them.
 * Each try ends only those that have been sent. */
static int abort_requests(const void *context, struct sr_error *err)
{
    for (int i = 0; i < ABORT_TRIES; i++) {
        if (umount2(context, MNT_FORCE | UMOUNT_NOFOLLOW) == 0)
            return 0;
        sr_sleep_ms(ABORT_PAUSE_MS);
    }
    return sr_fail(err, "it is busy");
}

static int detach(const void *context, struct sr_error *err)
{
    return umount2(context, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 ? sr_fail(err, "%m") : 0;
}

static int on_target(int (*work)(const void *, struct sr_error *), const char *target,
                     int64_t timeout_ms, struct sr_error *err)
{
    return sr_run_bounded((struct sr_bounded){work, target, sr_now_ms() + timeout_ms}, NULL, err);
}

int sr_share_unmount(const char *target, int64_t timeout_ms, struct sr_error *err)
{
    struct mounted mounted = {.target = target};
    struct sr_error cause;
    if (look_up(&mounted, err) < 0)
        return -1;
    if (!mounted.is_there)
        return 0;
    int written = mounted.may_have_unsent ? on_target(write_back, target, timeout_ms, err) : 0;
    if (written == SR_TIMED_OUT) {
        sr_error_set(err, "the server has not answered for %" PRId64 " s", timeout_ms / 1000);
        if (mounted.is_alone)
            on_target(abort_requests, target, DETACH_MS, &cause);
    }
    /* The mount leaves the table at once. Only its teardown, in the child, talks to the server. */
    if (sr_is_mount_point(target) && on_target(detach, target, DETACH_MS, &cause) < 0 &&
        sr_is_mount_point(target))
        return sr_fail(err, "cannot unmount \"%s\": %s", target, cause.text);
    return written < 0 ? sr_fail_within(err, "what was written may not have reached the share") : 0;
}
