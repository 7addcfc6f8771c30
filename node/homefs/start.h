/* Starts the processes of sregion-homefs. */
#pragma once

#include "node/homefs/settings.h"
#include "node/homefs/status.h"

/* By the number that each is to have, or -1. */
struct sr_homefs_fds {
    int fds[SR_SOFTWARE_FD + 1];
};

/* In the mount namespace `outside`, by a warden that the caller keeps for its next daemon. Returns
 * when the daemon has its lock. */
int sr_homefs_start_daemon(const struct sr_homefs *homefs, int outside,
                           const struct sr_homefs_fds *all, struct sr_error *err);

/* As a child of the caller's. */
pid_t sr_homefs_start_recovery(const struct sr_homefs *homefs, const struct sr_homefs_fds *all,
                               struct sr_error *err);
