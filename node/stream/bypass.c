/* The receiver says "fill" with its file, or "skip". After "fill", the node says "filled" if it has
 * written the file, or "streams" before it sends the bytes as usual. */
#include "node/stream/bypass.h"

#include <fcntl.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/stage/copy.h"
#include "node/stream/content.h"

/* The node may remember that a name was missing, which the receiver has made since. It forgets
 * that when it sees that the directory has changed. */
static int open_afresh(int directory, const char *name, int flags)
{
    struct statx fresh;
    int fd = openat(directory, name, flags | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT ||
        statx(directory, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &fresh) < 0)
        return fd;
    return openat(directory, name, flags | O_CLOEXEC);
}

static int open_below(int directory, const char *path)
{
    const char *slash = strchr(path, '/');
    if (!slash)
        return open_afresh(directory, path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    SR_FREE char *name = strndup(path, slash - path);
    SR_CLOSE int below = name ? open_afresh(directory, name, O_PATH | O_DIRECTORY) : -1;
    return below < 0 ? -1 : open_below(below, slash + 1);
}

/* Fails unless the mount shows the very file that the receiver has made. */
static int fill(const char *destination, const struct sr_message *request, int local, int64_t size)
{
    SR_AS_USER;
    struct stat status;
    const char *path = sr_message_text(request, 0);
    SR_CLOSE int top = open(destination, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SR_CLOSE int fd = top >= 0 && sr_path_is_inside(path) ? open_below(top, path) : -1;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size != 0 ||
        (int64_t)status.st_ino != request->numbers[0] || sr_copy_content(local, fd, size) < 0 ||
        fsync(fd) < 0)
        return -1;
    return close(sr_take_fd(&fd));
}

int sr_bypass_send(struct sr_wire *wire, const char *destination, int local, int64_t size)
{
    const struct sr_message *request = sr_wire_receive(wire);
    if (sr_equal(request->verb, "skip") || !sr_wire_expect(wire, request, "fill"))
        return 0;
    bool is_filled = fill(destination, request, local, size) == 0;
    sr_wire_say(wire, is_filled ? "filled" : "streams", NULL);
    return is_filled ? 0 : sr_content_send(wire, local, size);
}

const struct sr_message *sr_bypass_receive(struct sr_wire *wire, int fd, const char *path,
                                           int64_t size, int *failure)
{
    struct stat empty;
    struct statx now;
    if (fd >= 0 && fstat(fd, &empty) < 0)
        *failure = errno;
    if (fd < 0 || *failure) {
        sr_wire_say(wire, "skip", NULL);
        return sr_wire_receive(wire);
    }
    sr_wire_send_texts(wire, (struct sr_message){"fill", .numbers = {(int64_t)empty.st_ino}},
                       (const char *[]){path, NULL});
    const struct sr_message *answer = sr_wire_receive(wire);
    bool is_filled = sr_equal(answer->verb, "filled");
    if (!is_filled)
        sr_wire_expect(wire, answer, "streams");
    /* This host may be a client of the file server too, and would take the file for empty. */
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &now) < 0)
        *failure = errno;
    else if (is_filled && (int64_t)now.stx_size != size)
        *failure = EIO;
    return is_filled ? sr_wire_receive(wire) : sr_content_receive(wire, fd, size, failure);
}
