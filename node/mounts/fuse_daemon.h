/* Starts, checks and stops the daemon of a FUSE mount. It runs under a FUSE supervisor, a
 * process that belongs to no step. The supervisor copies the daemon's messages to the mount log,
 * and holds a lock for as long as the daemon lives. */
#pragma once

#include "node/mounts/list.h"
#include "node/mounts/upload_watch.h"

/* Returns once the target is mounted in the caller's namespace. The error is the likely cause. */
int sr_daemon_start(const struct sr_run_mount *mount, const struct sr_recipe *recipe,
                    struct sr_error *err);

bool sr_daemon_is_running(const struct sr_run_mount *mount);

/* The last of what it has printed, and how it ended if it has; or NULL. */
char *sr_daemon_last_messages(const struct sr_run_mount *mount);

struct sr_traffic sr_daemon_traffic(const struct sr_run_mount *mount);

/* Kills it unless it ends by itself in this time. */
void sr_daemon_stop(const struct sr_run_mount *mount, int64_t timeout_ms);
