/* Keeps an empty file for each node, whose time says when it was seen to be up. */
#include "lib/state/up_nodes.h"

#include <sys/stat.h>
#include <time.h>

#include "lib/state/lock.h"
#include "lib/util/text.h"

#define DIRECTORY "%s/up"

/* For a node that goes without a suspend, as when slurmctld loses its state. */
enum { LIFETIME_SECONDS = 30 };

void sr_up_nodes_add(const char *state_dir, const char *node)
{
    struct sr_error ignored;
    SR_FREE char *directory = sr_format(DIRECTORY, state_dir);
    SR_CLOSE int fd = directory ? sr_state_open_file(directory, node, &ignored) : -1;
    if (fd >= 0)
        futimens(fd, NULL);
}

bool sr_up_nodes_has(const char *state_dir, const char *node)
{
    struct stat status;
    SR_FREE char *path = sr_format(DIRECTORY "/%s", state_dir, node);
    return path && lstat(path, &status) == 0 &&
           llabs(time(NULL) - status.st_mtime) < LIFETIME_SECONDS;
}

void sr_up_nodes_remove(const char *state_dir, const struct sr_strv *nodes)
{
    sr_strv_foreach (node, nodes) {
        SR_FREE char *path = strchr(node, '/') ? NULL : sr_format(DIRECTORY "/%s", state_dir, node);
        if (path)
            unlink(path);
    }
}
