/* A thread that does the plugin's work on disk, so that none of it happens under slurmctld's locks.
 * Whoever wants an errand's result asks again, with the same ticket, until it is there. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "lib/util/strv.h"

enum {
    SR_MAX_ERRANDS = 8192,
    SR_MAX_ERRANDS_OF_USER = 4, /* but for root */
};

struct sr_errand {
    uid_t sender;
    time_t time; /* when it came */
    struct sr_strv fields;

    /* Set by the work. */
    int result;
    char *answer;
};

typedef void sr_errand_work(struct sr_errand *errand);

enum sr_errand_state {
    SR_ERRAND_REFUSED, /* too many are waiting */
    SR_ERRAND_WAITS,
    SR_ERRAND_DONE,
};

/* Takes over the errand's fields, unless it is refused or known. Once it is done, its result and
 * answer become the caller's. Without a ticket they are dropped. Never waits for the work. */
enum sr_errand_state sr_clerk_hand_in(sr_errand_work *work, const char *ticket,
                                      struct sr_errand *errand);

/* Finishes the errands, and ends the thread. */
void sr_clerk_stop(void);

void sr_errand_clear(struct sr_errand *errand);
#define SR_ERRAND SR_CLEANUP(sr_errand_clear)
