/* Opens a path from the config without following a symbolic link that a user could have made,
 * since such a path may lead through directories that users own. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "node/mounts/kinds/kind.h"

enum { MAX_LINKS = 40 }; /* in one path, as for the kernel */

static int walk(int start, const char *path, int flags, int *links);

static bool is_roots_alone(int directory)
{
    struct stat status;
    return fstat(directory, &status) == 0 && status.st_uid == 0 &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* The kernel follows no link for us, since it would follow those in the target too. */
static int open_part(int directory, const char *name, int flags, int *links)
{
    char target[PATH_MAX] = {0};
    if (readlinkat(directory, name, target, sizeof(target) - 1) < 0)
        return openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW);
    if (!is_roots_alone(directory) || ++*links > MAX_LINKS) {
        errno = ELOOP;
        return -1;
    }
    return walk(directory, target, flags, links);
}

static int walk(int start, const char *path, int flags, int *links)
{
    SR_FREE char *parts = strdup(path);
    if (!parts)
        return -1;
    char *rest = NULL;
    const char *name = strtok_r(parts, "/", &rest) ?: ".";
    SR_CLOSE int fd = openat(start, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    while (name && fd >= 0) {
        const char *next = strtok_r(NULL, "/", &rest);
        SR_CLOSE int directory = fd;
        fd = open_part(directory, name, next ? O_PATH | O_DIRECTORY : flags, links);
        name = next;
    }
    return sr_take_fd(&fd);
}

int sr_open_trusted(const char *path, int flags)
{
    int links = 0;
    SR_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return root < 0 ? -1 : walk(root, path, flags, &links);
}
