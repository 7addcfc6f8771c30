/* What root's processes say to a job's sregion-homefs, on a socket that only root can reach.
 *
 * A request is one byte, and the reply an int: 0 or a negated errno. Both sides come from one
 * package, so this is not a public interface. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/error.h"

enum sr_homefs_request {
    /* These two bring a seccomp listener, through which the daemon hears of the task's calls. */
    SR_HOMEFS_WATCH_SCRIPT = 'B',
    SR_HOMEFS_WATCH_STEP = 'S',
    SR_HOMEFS_SEND_ALL = 'D',
    SR_HOMEFS_WRITE_THROUGH = 'T', /* for the rest of the job */
};

/* For the daemon's starter. Returns the listening socket. */
int sr_homefs_listen(const char *path, struct sr_error *err);

/* Returns the connection, on which the reply will come. */
int sr_homefs_ask(const char *path, enum sr_homefs_request request, struct sr_error *err);

/* For a task that is still root: has this process and all that it starts wait for the daemon before
 * sync() and, in a batch script, before making a socket that could lead to another host. On a
 * kernel that cannot do that, the daemon writes through. */
int sr_homefs_watch_self(const char *path, bool is_script, struct sr_error *err);

/* Tells the two kinds of watched call apart. */
bool sr_homefs_is_sync(uint32_t architecture, int number);
