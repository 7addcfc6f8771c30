/* Finds a step's output files among slurmstepd's descriptors, and points those at other files. */
#include "plugin/spank/output.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/util/text.h"

static bool is_output_file(int fd)
{
    struct statx status;
    int flags = fcntl(fd, F_GETFL);
    /* A file's type never changes, so home need not be asked. */
    return flags >= 0 && (flags & O_APPEND) &&
           statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
           S_ISREG(status.stx_mode);
}

int sr_list_output_files(struct sr_strv *files)
{
    SR_CLOSEDIR DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return -1;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char path[PATH_MAX];
        int fd = (int)strtol(entry->d_name, NULL, 10);
        ssize_t length = is_output_file(fd)
                             ? readlinkat(dirfd(descriptors), entry->d_name, path, sizeof(path))
                             : 0;
        if (length > 0 &&
            sr_strv_take(files, sr_format("output=%d=%.*s", fd, (int)length, path)) < 0)
            return -1;
    }
    return 0;
}

int sr_reopen_output(const char *request)
{
    char *digits;
    int old = (int)strtol(request, &digits, 10);
    SR_FREE char *path = sr_from_hex(digits + 1);
    SR_CLOSE int fd = path ? open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC) : -1;
    return fd < 0 || dup3(fd, old, fcntl(old, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0) < 0 ? -1 : 0;
}

void sr_release_stderr(void)
{
    SR_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0)
        dup2(nowhere, STDERR_FILENO);
}
