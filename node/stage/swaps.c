/* Finds the directories at home that are not the ones that the job's overlay showed it. Files keep
 * their ctime when their directory is moved, so nothing else says that the job never saw them.
 *
 * The overlay stores the file handle of each directory that it takes from home. Only the node can
 * compare those, since a handle is the client's own. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/stage/copy_threads.h"
#include "node/stage/pass.h"

/* The kernel's struct ovl_fb, of version 0: five bytes, a UUID, and the handle. */
enum { VERSION_AT = 0, TYPE_AT = 4, HANDLE_AT = 21 };

struct suspects {
    const struct sr_pass *pass;
    struct sr_change **directories;
};

static ssize_t read_origin(const struct sr_pass *pass, const struct sr_change *directory,
                           unsigned char *origin, size_t size)
{
    SR_AS_ROOT;
    SR_CLOSE int fd = sr_open_beneath(pass->tree, directory->path, O_RDONLY | O_DIRECTORY);
    return fd < 0 ? -1 : fgetxattr(fd, "trusted.overlay.origin", origin, size);
}

/* A FUSE file system may give one directory another handle at any time. */
static int compare(size_t index, void *context, struct sr_error *err)
{
    SR_AS_USER;
    const struct suspects *suspects = context;
    struct sr_change *directory = suspects->directories[index];
    unsigned char origin[HANDLE_AT + MAX_HANDLE_SZ];
    struct statfs system;
    struct statx fresh;
    ssize_t length = read_origin(suspects->pass, directory, origin, sizeof(origin)) - HANDLE_AT;
    if (length <= 0 || origin[VERSION_AT] != 0)
        return 0;
    SR_FREE char *path = sr_path_join(suspects->pass->plan->destination, directory->path);
    SR_FREE char *parent = path ? sr_path_parent(path) : NULL;
    SR_FREE struct file_handle *handle = calloc(1, sizeof(*handle) + MAX_HANDLE_SZ);
    if (!parent || !handle)
        return sr_fail_memory(err);
    handle->handle_bytes = MAX_HANDLE_SZ;
    /* NFS looks a name up again only once it knows that its directory has changed. */
    directory->is_swapped =
        statx(AT_FDCWD, parent, AT_STATX_FORCE_SYNC, STATX_MTIME, &fresh) == 0 &&
        name_to_handle_at(AT_FDCWD, path, handle, &(int){0}, 0) == 0 &&
        (handle->handle_type != origin[TYPE_AT] || handle->handle_bytes != length ||
         memcmp(handle->f_handle, origin + HANDLE_AT, length) != 0) &&
        statfs(parent, &system) == 0 && system.f_type != FUSE_SUPER_MAGIC;
    return 0;
}

int sr_find_swapped(struct sr_pass *pass, struct sr_error *err)
{
    SR_FREE struct sr_change **directories = calloc(pass->changes.count, sizeof(void *));
    size_t count = 0;
    if (!directories)
        return sr_fail_memory(err);
    for (size_t i = 1; pass->plan->is_overlay && i < pass->changes.count; i++) {
        struct sr_change *change = pass->changes.items[i];
        if (change->kind == SR_CHANGE_DIRECTORY && change->is_pending && !change->is_opaque &&
            !change->origin)
            directories[count++] = change;
    }
    return sr_copy_threads_run(count, SR_MAX_COPY_THREADS, compare,
                               &(struct suspects){pass, directories}, err);
}
