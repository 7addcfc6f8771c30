/* Admins' paths may lead through directories that users own. */
#include <fcntl.h>
#include <sys/stat.h>

#include "plugin/node/share/kind.h"

static bool is_roots_alone(int directory)
{
    struct stat status;
    return fstat(directory, &status) == 0 && status.st_uid == 0 &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int open_part(int directory, const char *name, int flags)
{
    struct stat status;
    if (is_roots_alone(directory))
        return openat(directory, name, flags | O_CLOEXEC);
    int fd = openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW);
    /* With O_DIRECTORY, a link is reported as any other file would be. */
    if (fd < 0 && errno == ENOTDIR && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode))
        errno = ELOOP;
    return fd;
}

int sr_open_trusted(const char *path, int flags)
{
    SR_FREE char *parts = strdup(path);
    SR_CLOSE int fd = parts ? open("/", O_PATH | O_CLOEXEC) : -1;
    char *rest = NULL;
    for (char *name = fd < 0 ? NULL : strtok_r(parts, "/", &rest); name && fd >= 0;) {
        char *next = strtok_r(NULL, "/", &rest);
        SR_CLOSE int directory = fd;
        fd = open_part(directory, name, next ? O_PATH | O_DIRECTORY : flags);
        name = next;
    }
    return sr_take_fd(&fd);
}
