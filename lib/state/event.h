/* One thing that happened to a job or a node. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kinds. Their names are stored and shown, so they never change. */
#define SR_EVENT_MOUNT_FAILED "mount-failed" /* it could not be made */
#define SR_EVENT_MOUNT_LOST "mount-lost"     /* its daemon died, or its uploads did not finish */

enum { SR_MAX_EVENT_TEXT = 4096 }; /* bytes; a longer text is cut */

/* Only the kind is required. 0 and NULL mean that a thing is unknown or does not apply. */
struct sr_event {
    int64_t time; /* seconds since 1970 */
    const char *kind;
    uint32_t job;
    bool has_uid;
    uid_t uid;
    const char *node;
    const char *pool;
    const char *region;
    const char *text;
};
