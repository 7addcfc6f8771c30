/* Calls that a dead server can block run in a child, which is given up at a deadline. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"

enum { SR_TIMED_OUT = -2 };

struct sr_bounded {
    int (*work)(const void *context, struct sr_error *err);
    const void *context;
    int64_t deadline; /* on the clock of sr_now_ms() */
};

/* Returns 0, -1 or SR_TIMED_OUT. What the work and its children printed goes to *words, unless
 * that is NULL. The child has a clean environment and none of our descriptors, so one that the
 * kernel will not let die holds no lock or pipe. */
int sr_run_bounded(struct sr_bounded call, char **messages, struct sr_error *err);
