/* Remembers at home that a user's login to a host has failed, so that the user's other jobs, on any
 * node, do not try again for a while. A change to authorized_keys ends that at once. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* In place of an address: the host itself has answered, so no other address would do better. */
#define SR_ANY_ADDRESS "*"

struct sr_failures {
    const char *home;
    const char *host;
    struct sr_strv lines; /* those that still count */
};

/* `home` and `host` must be set. */
void sr_failures_load(struct sr_failures *failures);
void sr_failures_clear(struct sr_failures *failures);
#define SR_FAILURES SR_CLEANUP(sr_failures_clear)

/* Fails if the address is not to be tried now. */
int sr_failures_check(const struct sr_failures *failures, const char *address,
                      struct sr_error *err);

/* If home does not take it, the next job tries again. */
void sr_failures_add(struct sr_failures *failures, const char *address, int64_t seconds,
                     const char *cause);
