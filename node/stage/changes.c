/* Walks a job's tree as root, and turns its entries, with overlayfs's whiteouts and redirects,
 * into a list of changes. */
#include "node/stage/changes.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/xattr.h>

#include "lib/util/file.h"
#include "lib/util/grow.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/process/progress.h"
#include "node/stage/identity.h"
#include "node/stage/ledger.h"

struct scan {
    struct sr_changes *changes;
    bool is_overlay;
    bool is_pinned;
    struct sr_error *err;
};

struct sr_change *sr_changes_add(struct sr_changes *changes, struct sr_change *parent,
                                 const char *name, const struct stat *status)
{
    struct sr_change *change = calloc(1, sizeof(*change));
    struct sr_change **place = change ? SR_GROW(changes) : NULL;
    if (!place) {
        free(change);
        return NULL;
    }
    *place = change;
    change->index = changes->count - 1;
    change->parent = parent;
    change->status = *status;
    change->path = sr_path_join(parent ? parent->path : ".", name);
    if (parent && parent->origin && !(change->origin = sr_path_join(parent->origin, name)))
        return NULL;
    return change->path ? change : NULL;
}

/* A redirect is a name in the parent's old place, or a path from the top. */
static int read_overlay_marks(int directory, struct sr_change *change)
{
    const struct sr_change *parent = change->parent;
    char value[PATH_MAX] = {0};
    if (fgetxattr(directory, "trusted.overlay.opaque", value, 1) == 1 && *value == 'y') {
        change->is_opaque = true;
        return 0;
    }
    if (fgetxattr(directory, "trusted.overlay.redirect", value, sizeof(value) - 1) < 0) {
        change->is_opaque = parent->is_opaque;
        return errno == ENODATA ? 0 : -1;
    }
    free(change->origin);
    change->origin = *value == '/'
                         ? strdup(value + 1)
                         : sr_path_join(parent->origin ? parent->origin : parent->path, value);
    change->is_renamed = true;
    return change->origin ? 0 : -1;
}

static bool is_copied_up(int directory, const char *name)
{
    SR_FREE char *path = sr_format("/proc/self/fd/%d/%s", directory, name);
    return !path || lgetxattr(path, "trusted.overlay.origin", NULL, 0) >= 0;
}

static int read_link(int directory, const char *name, struct sr_change *change)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(directory, name, target, sizeof(target));
    change->kind = SR_CHANGE_LINK;
    return length >= 0 && (change->link_target = strndup(target, length)) ? 0 : -1;
}

static int scan_directory(const struct scan *scan, int directory, struct sr_change *change);

/* A running job may remove a thing while we look at it. The next pass sees the result. */
static int fail_unless_gone(const struct scan *scan, struct sr_change *change)
{
    if (errno != ENOENT && errno != ENOTDIR)
        return sr_fail(scan->err, "cannot read \"%s\" on local disk: %m", change->path);
    change->kind = SR_CHANGE_SPECIAL;
    change->status.st_mode = 0;
    scan->changes->is_partial = true;
    return 0;
}

static int scan_entry(const struct scan *scan, int directory, const char *name,
                      struct sr_change *parent)
{
    struct stat status = {0};
    int found = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
    struct sr_change *change = sr_changes_add(scan->changes, parent, name, &status);
    if (!change)
        return sr_fail_memory(scan->err);
    change->is_pinned = scan->is_pinned;
    if (scan->is_pinned)
        sr_identity_apply(directory, name, &change->status);
    errno = found;
    if (found != 0 || (S_ISLNK(status.st_mode) && read_link(directory, name, change) < 0))
        return fail_unless_gone(scan, change);
    change->is_copied_up =
        scan->is_overlay && S_ISREG(status.st_mode) && is_copied_up(directory, name);
    if (S_ISREG(status.st_mode))
        change->kind = SR_CHANGE_FILE;
    else if (scan->is_overlay && S_ISCHR(status.st_mode) && status.st_rdev == 0)
        change->kind = SR_CHANGE_DELETION;
    else if (!S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
        change->kind = SR_CHANGE_SPECIAL;
    if (!S_ISDIR(status.st_mode))
        return 0;
    SR_CLOSE int fd = sr_open_beneath(directory, name, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || (scan->is_overlay && read_overlay_marks(fd, change) < 0))
        return fail_unless_gone(scan, change);
    return scan_directory(scan, fd, change);
}

static int scan_directory(const struct scan *scan, int directory, struct sr_change *change)
{
    SR_STRV struct sr_strv names = {0};
    change->is_too_deep = sr_path_is_too_deep(change->path);
    if (change->is_too_deep)
        return 0;
    if (sr_list_names(directory, &names) < 0)
        return fail_unless_gone(scan, change);
    sr_strv_foreach (name, &names) {
        if (scan_entry(scan, directory, name, change) < 0)
            return -1;
        sr_progress();
    }
    return 0;
}

int sr_changes_scan(int tree, bool is_overlay, struct sr_changes *changes, struct sr_error *err)
{
    SR_AS_ROOT;
    const struct scan scan = {changes, is_overlay, sr_identity_is_pinned(tree), err};
    struct stat status;
    struct sr_change *top =
        fstat(tree, &status) < 0 ? NULL : sr_changes_add(changes, NULL, ".", &status);
    if (!top)
        return sr_fail(err, "cannot read the job's local directory: %m");
    if (scan.is_pinned)
        sr_identity_apply(tree, ".", &top->status);
    return scan_directory(&scan, tree, top);
}

void sr_changes_clear(struct sr_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        free(changes->items[i]->path);
        free(changes->items[i]->link_target);
        free(changes->items[i]->origin);
        free(changes->items[i]->home_path);
        sr_attributes_clear(&changes->items[i]->attributes);
        free(changes->items[i]);
    }
    free(changes->items);
    *changes = (struct sr_changes){0};
}

/* Root opens it, since the job may have closed the way even to its owner. But a file of someone
 * else's, such as a hard link, is only read with the user's own rights. */
int sr_change_open(int tree, struct sr_change *change)
{
    SR_AS_ROOT;
    SR_CLOSE int handle = sr_open_beneath(tree, change->path, O_PATH);
    SR_FREE char *link = sr_fd_path(handle);
    if (handle < 0 || !link || (!change->is_pinned && fstat(handle, &change->status) < 0))
        return -1;
    if (!S_ISREG(change->status.st_mode)) {
        errno = ENOENT;
        return -1;
    }
    sr_act_as_user(change->status.st_uid != sr_user_uid());
    return open(link, O_RDONLY | O_CLOEXEC);
}

/* The kernel grants a read lease only on a file that nobody has open for writing. */
bool sr_change_is_being_written(const struct sr_change *change, int local)
{
    SR_AS_ROOT;
    struct sr_stamp stamp = sr_stamp_of(&change->status);
    struct stat now;
    /* A writer that meets the lease would send SIGIO, which kills. */
    fcntl(local, F_SETSIG, SIGURG);
    if (fcntl(local, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN)
        return true;
    fcntl(local, F_SETLEASE, F_UNLCK);
    return fstat(local, &now) < 0 || !sr_stamp_matches(&stamp, &now);
}
