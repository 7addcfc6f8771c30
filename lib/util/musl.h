/* What glibc has and musl lacks. Only the build with musl reads this; see configure.ac. */
#pragma once

#include <errno.h>
#include <libgen.h> /* for basename() */
#include <sys/syscall.h>
#include <unistd.h>

#define ALLPERMS 07777

#define TEMP_FAILURE_RETRY(call)                         \
    ({                                                   \
        long result_;                                    \
        while ((result_ = (call)) < 0 && errno == EINTR) \
            continue;                                    \
        result_;                                         \
    })

static inline void closefrom(int lowest)
{
    if (syscall(SYS_close_range, lowest, ~0U, 0) < 0)
        for (int fd = getdtablesize(); fd-- > lowest;)
            close(fd);
}
