/* Stores and reads a file's original inode and ctime in an extended attribute that only root can
 * set. */
#include "node/stage/identity.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/xattr.h>

#include "lib/util/cleanup.h"
#include "lib/util/strv.h"
#include "lib/util/text.h"
#include "node/fs/path.h"

#define IDENTITY "trusted.sregion.identity"
#define PINNED "trusted.sregion.pinned" /* on the top, so that other trees are not searched */

struct identity {
    uint64_t inode;
    int64_t seconds;
    int64_t nanoseconds;
};

static char *path_in(int directory, const char *name)
{
    return sr_format("/proc/self/fd/%d/%s", directory, name);
}

/* The first pin stands: setting it changed the ctime, and another link may lead here again. */
static int pin(int directory, const char *name, const struct stat *status)
{
    const struct identity identity = {status->st_ino, status->st_ctim.tv_sec,
                                      status->st_ctim.tv_nsec};
    SR_FREE char *path = path_in(directory, name);
    return path && (lsetxattr(path, IDENTITY, &identity, sizeof(identity), XATTR_CREATE) == 0 ||
                    errno == EEXIST)
               ? 0
               : -1;
}

static int pin_below(int directory)
{
    SR_STRV struct sr_strv names = {0};
    if (sr_list_names(directory, &names) < 0)
        return -1;
    sr_strv_foreach (name, &names) {
        struct stat status;
        if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            pin(directory, name, &status) < 0)
            return -1;
        if (!S_ISDIR(status.st_mode))
            continue;
        SR_CLOSE int below = sr_open_beneath(directory, name, O_RDONLY | O_DIRECTORY);
        if (below < 0 || pin_below(below) < 0)
            return -1;
    }
    return 0;
}

int sr_identity_pin_all(const char *tree, struct sr_error *err)
{
    struct stat status;
    SR_CLOSE int top = open(tree, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (top < 0 || fstat(top, &status) < 0 || pin(top, ".", &status) < 0 ||
        fsetxattr(top, PINNED, "y", 1, 0) < 0 || pin_below(top) < 0)
        return sr_fail(err, "cannot set attributes in \"%s\": %m", tree);
    return 0;
}

bool sr_identity_is_pinned(int tree)
{
    SR_FREE char *path = path_in(tree, ".");
    return path && lgetxattr(path, PINNED, NULL, 0) >= 0;
}

void sr_identity_apply(int directory, const char *name, struct stat *status)
{
    struct identity identity;
    SR_FREE char *path = path_in(directory, name);
    if (!path || lgetxattr(path, IDENTITY, &identity, sizeof(identity)) != sizeof(identity))
        return;
    status->st_ino = identity.inode;
    status->st_ctim = (struct timespec){identity.seconds, identity.nanoseconds};
}
