/* Asks for pages with posix_fadvise(), in the pieces that the kernel takes at a time. */
#include "node/homefs/read_ahead.h"

#include <fcntl.h>
#include <sys/param.h>

#include "node/homefs/home.h"

enum { LEAST_PIECE = 128 << 10, MOST_AHEAD = 64 << 20, GROWTH = 4 };

void sr_read_ahead(struct sr_read_ahead *state, int fd, off_t offset, size_t length)
{
    struct stat status;
    if (offset != state->read_up_to)
        state->run_start = state->asked_up_to = offset;
    state->read_up_to = offset + (off_t)length;
    /* The kernel's own read-ahead makes even a lone read as long as a piece. */
    off_t run = state->read_up_to - state->run_start, ahead = MIN(run * GROWTH, MOST_AHEAD);
    if (run <= LEAST_PIECE || state->asked_up_to - offset > ahead * 3 / 4 ||
        sr_stat_at_home(fd, SR_AS_CACHED, &status) < 0)
        return;
    off_t piece = MAX(status.st_blksize, LEAST_PIECE), at = MAX(state->asked_up_to, offset);
    for (; at < MIN(offset + ahead, status.st_size); at += piece)
        posix_fadvise(fd, at, piece, POSIX_FADV_WILLNEED);
    state->asked_up_to = MAX(at, offset + ahead);
}
