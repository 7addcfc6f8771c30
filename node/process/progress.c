/* Counts progress in memory that the supervising process shares with this one. */
#include "node/process/progress.h"

#include <fcntl.h>
#include <sys/file.h>

#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/text.h"

enum { LOCK_POLL_MS = 10 };

atomic_ulong *sr_progress_counter;
atomic_llong *sr_progress_grace_until;

void sr_progress(void)
{
    if (sr_progress_counter)
        atomic_fetch_add(sr_progress_counter, 1);
}

void sr_progress_for(int64_t milliseconds)
{
    sr_progress();
    if (sr_progress_grace_until)
        *sr_progress_grace_until = sr_now_ms() + milliseconds;
}

int sr_progress_lock(const char *directory, const char *name, struct sr_error *err)
{
    SR_FREE char *path = sr_format("%s/%s.lock", directory, name);
    SR_CLOSE int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return sr_fail(err, "cannot lock \"%s/%s.lock\": %m", directory, name);
        sr_progress();
        sr_sleep_ms(LOCK_POLL_MS);
    }
    return sr_take_fd(&fd);
}
