/* Copies and compares file contents in blocks, and reports progress after each. */
#include "node/stage/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "lib/util/file.h"
#include "node/process/progress.h"

enum { BLOCK = 1 << 16, CHUNK = 16 << 20, UNWRITTEN_LIMIT = 4 * CHUNK };

/* Sets the link to work early, and keeps the unwritten pages few, so that a long last fsync is not
 * taken for a stall. */
static int write_behind(int fd, int64_t end)
{
    if (end >= CHUNK && sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE) < 0)
        return -1;
    if (end <= UNWRITTEN_LIMIT)
        return 0;
    return sync_file_range(fd, 0, end - UNWRITTEN_LIMIT, SYNC_FILE_RANGE_WAIT_BEFORE);
}

static int copy_extent(int from, int to, off_t start, off_t end)
{
    if (lseek(to, start, SEEK_SET) < 0)
        return -1;
    while (start < end) {
        ssize_t sent = sendfile(to, from, &start, MIN(end - start, CHUNK));
        if (sent <= 0 || write_behind(to, start) < 0)
            return sent == 0 ? 0 : -1;
        sr_progress();
    }
    return 0;
}

int sr_copy_content(int from, int to, int64_t size)
{
    off_t copied = 0;
    while (copied < size) {
        off_t data = lseek(from, copied, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        off_t hole = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
        if (hole < 0 || copy_extent(from, to, data, MIN(hole, size)) < 0)
            return -1;
        copied = hole;
    }
    return copied == size ? 0 : ftruncate(to, size);
}

/* Reads the next block of a range, up to its last line's end if it has one and more follows. */
static ssize_t read_lines(int from, int64_t offset, int64_t end, char block[BLOCK])
{
    ssize_t got = pread(from, block, MIN(end - offset, BLOCK), offset);
    if (got == 0)
        errno = ENODATA;
    if (got <= 0)
        return -1;
    const char *last = offset + got < end ? memrchr(block, '\n', got) : NULL;
    return last ? last + 1 - block : got;
}

int sr_copy_range(int from, int64_t offset, int64_t length, int to)
{
    char block[BLOCK];
    for (int64_t end = offset + length; offset < end;) {
        ssize_t got = read_lines(from, offset, end, block);
        if (got < 0 || sr_write_all(to, block, got) < 0)
            return -1;
        offset += got;
        sr_progress();
    }
    return 0;
}

int64_t sr_whole_writes(int from, int64_t offset, int64_t length, int64_t limit)
{
    char block[BLOCK];
    int64_t whole = 0;
    while (whole < limit) {
        ssize_t got = read_lines(from, offset + whole, offset + length, block);
        if (got < 0 || whole + got > limit)
            return got < 0 ? -1 : whole;
        whole += got;
    }
    return whole;
}

int64_t sr_common_length(int a, int64_t a_offset, int b, int64_t b_offset, int64_t length)
{
    char a_block[BLOCK], b_block[BLOCK];
    int64_t same = 0;
    while (same < length) {
        ssize_t a_got = pread(a, a_block, MIN(length - same, BLOCK), a_offset + same);
        ssize_t got = a_got <= 0 ? a_got : pread(b, b_block, a_got, b_offset + same);
        if (got <= 0)
            return got < 0 ? -1 : same;
        if (memcmp(a_block, b_block, got) != 0) {
            ssize_t i = 0;
            while (i < got && a_block[i] == b_block[i])
                i++;
            return same + i;
        }
        same += got;
        sr_progress();
    }
    return same;
}

bool sr_ends_with_part_of(int file, int64_t at, int source, int64_t offset, int64_t length)
{
    char found[BLOCK], wanted[BLOCK];
    ssize_t got;
    for (int64_t done = 0; (got = pread(file, found, BLOCK, at + done)) > 0; done += got) {
        if (done + got > length || pread(source, wanted, got, offset + done) != got)
            return false;
        for (ssize_t i = 0; i < got; i++)
            if (found[i] && found[i] != wanted[i])
                return false;
        sr_progress();
    }
    return got == 0;
}
