/* A JSON value that programs share through the state directory. It is only ever a cache: a file
 * that is missing, torn, unwritable or of another format reads as empty, and nothing fails. */
#pragma once

#include "lib/util/json.h"

enum { SR_STATE_FORMAT = 1 };

struct sr_shared {
    int fd;
    const char *subject;
    cJSON *value; /* NULL if empty */
};

/* Locks and reads the file, waiting as a task. A value that was stored for another `subject`
 * reads as empty, as does one from before a reboot, since values hold times of sr_now_ms().
 * With no directory nothing is shared. */
struct sr_shared sr_shared_open(const char *directory, const char *name, const char *subject);

void sr_shared_store(const struct sr_shared *shared, const cJSON *value);

void sr_shared_close(struct sr_shared *shared);
#define SR_SHARED SR_CLEANUP(sr_shared_close)
