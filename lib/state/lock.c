/* Implements the locks with fcntl()'s open file description locks. Waiting polls, so that the
 * program's other tasks keep running. */
#include "lib/state/lock.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum { LONGEST_PAUSE_MS = 100 };

int sr_state_open_file(const char *directory, const char *name, struct sr_error *err)
{
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    SR_FREE char *path = sr_format("%s/%s", directory, name);
    if (!path)
        return sr_fail_memory(err);
    SR_CLOSE int fd = open(path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        if (sr_make_directories(directory, 0755, err) < 0)
            return -1;
        fd = open(path, flags, 0600);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return sr_fail(err, "cannot open \"%s\": %m", path);
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077)
        return sr_fail(err, "cannot use \"%s\": it is not private to this user; remove it", path);
    return sr_take_fd(&fd);
}

static int set_lock(int fd, uint64_t key, short type)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)(key % INT64_MAX), .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock);
}

bool sr_lock_try(int fd, uint64_t key)
{
    return set_lock(fd, key, F_WRLCK) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool sr_lock_wait(int fd, uint64_t key, int64_t deadline)
{
    for (int64_t pause = 1; !sr_lock_try(fd, key); pause = MIN(pause * 2, LONGEST_PAUSE_MS))
        if (sr_now_ms() >= deadline || !sr_task_sleep(pause))
            return false;
    return true;
}

void sr_lock_release(int fd, uint64_t key)
{
    set_lock(fd, key, F_UNLCK);
}
