/* A library to preload into fio, so that it makes its files as `>` and fopen() do. By itself it
 * leaves out O_TRUNC, and then all its writes go straight home. */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *file, int oflag, ...)
{
    mode_t mode = 0;
    if (oflag & O_CREAT) {
        va_list rest;
        va_start(rest, oflag);
        mode = va_arg(rest, mode_t);
        va_end(rest);
        if (access(file, F_OK) < 0)
            oflag |= O_TRUNC;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}
