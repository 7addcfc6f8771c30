/* What the node's mount helpers and FUSE daemons have said. Only root can read it. */
#pragma once

#include "lib/state/event.h"
#include "node/mounts/list.h"

#define SR_MOUNT_LOG "/var/log/sregion-mounts.log"

/* Adds each line of a text that holds no secret. */
void sr_mount_log(const struct sr_run_mount *mount, const char *text);

/* Puts a failure and the helper's messages, which may be NULL, in the log and the event history. */
void sr_mount_report(const struct sr_run_mount *mount, const char *kind, const char *cause,
                     const char *messages);
