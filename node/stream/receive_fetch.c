/* Sends a directory to a node that stages it in. */
#include <fcntl.h>
#include <limits.h>

#include "node/fs/path.h"
#include "node/process/progress.h"
#include "node/stream/content.h"
#include "node/stream/receiver.h"

/* ssh moves 2 MiB in a round trip. The node reads files above this size through its mount, side by
 * side. */
enum { LARGE_INPUT = 4 << 20 };

static int announce(struct sr_wire *wire, const char *verb, const struct stat *status,
                    const char *name, const char *link_target)
{
    return sr_wire_send_texts(wire, sr_status_message(verb, status),
                              (const char *[]){name, link_target, NULL});
}

static int send_file(struct sr_wire *wire, int parent, const char *name)
{
    struct stat status;
    SR_CLOSE int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    if (status.st_size > LARGE_INPUT)
        return announce(wire, "large", &status, name, NULL);
    announce(wire, "entry", &status, name, NULL);
    return sr_content_send(wire, fd, status.st_size) < 0 ? -1 : sr_wire_say(wire, "whole", NULL);
}

static int send_entry(struct sr_wire *wire, int parent, const char *name, int depth)
{
    struct stat status;
    sr_progress();
    if (depth > SR_MAX_DEPTH + 1 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISREG(status.st_mode))
        return send_file(wire, parent, name);
    if (S_ISLNK(status.st_mode)) {
        SR_FREE char *target = calloc(1, PATH_MAX);
        if (!target || readlinkat(parent, name, target, PATH_MAX - 1) < 0)
            return -1;
        return announce(wire, "entry", &status, name, target);
    }
    if (!S_ISDIR(status.st_mode))
        return 0;
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return -1;
    announce(wire, "entry", &status, name, NULL);
    sr_strv_foreach (child, &names)
        if (send_entry(wire, directory, child, depth + 1) < 0)
            return -1;
    return sr_wire_say(wire, "done", NULL);
}

void sr_receive_fetch(struct sr_receiver *receiver)
{
    SR_CLOSE int top = open(receiver->destination, O_PATH | O_DIRECTORY | O_CLOEXEC);
    sr_wire_say(receiver->wire, "ready", NULL);
    if (send_entry(receiver->wire, top, ".", 0) < 0)
        sr_wire_say(receiver->wire, "failed", NULL);
}
