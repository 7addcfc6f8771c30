/* For the daemon under ThreadSanitizer, which cannot know that the kernel orders requests: a file's
 * release comes only after the reply to its last read. These stand in front of the C library's
 * calls, and make each reply happen before the requests that are read later. */
#undef _FORTIFY_SOURCE /* which would define read() inline */
#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include "node/homefs/status.h"

static atomic_uint replies;
static ssize_t (*next_writev)(int, const struct iovec *, int);
static ssize_t (*next_read)(int, void *, size_t);

__attribute__((constructor)) static void find_calls(void)
{
    next_writev = dlsym(RTLD_NEXT, "writev");
    next_read = dlsym(RTLD_NEXT, "read");
}

ssize_t writev(int fd, const struct iovec *parts, int count) // NOLINT: glibc's names are reserved
{
    if (fd == SR_FUSE_FD)
        atomic_fetch_add_explicit(&replies, 1, memory_order_release);
    return next_writev(fd, parts, count);
}

ssize_t read(int fd, void *data, size_t length) // NOLINT
{
    ssize_t result = next_read(fd, data, length);
    if (fd == SR_FUSE_FD)
        (void)atomic_load_explicit(&replies, memory_order_acquire);
    return result;
}
