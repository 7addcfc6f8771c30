/* The arithmetic of a rate limit: a burst, and a steady refill. Pure: the caller brings the time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sr_rate {
    int64_t burst;
    int64_t interval_ms; /* for one more */
};

/* All zeroes is a full bucket. */
struct sr_bucket {
    int64_t full_at;
    int64_t urgent_until; /* someone urgent is waiting, and others stand back until then */
};

/* Takes one and returns 0, or returns how long to wait before asking again. */
int64_t sr_bucket_take(struct sr_bucket *bucket, const struct sr_rate *rate, bool urgent,
                       int64_t now);

/* Learns that at most `left` may be taken at the time `when`. */
void sr_bucket_limit(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t left,
                     int64_t when);
