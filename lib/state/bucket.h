/* The arithmetic of two kinds of rate limit: a token bucket, which allows a burst and refills
 * steadily, and a sliding window. The caller supplies the time, and stores the state. */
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
    int64_t urgent_until; /* someone has reserved, and others stand back until then */
};

/* Takes one and returns 0, or returns how long to wait before asking again. None is to be had
 * before `earliest`. */
int64_t sr_bucket_take(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t earliest,
                       int64_t now);

/* Takes the next one that is free, and returns when it may be used. Those who reserve are served
 * in order, and before those who take. */
int64_t sr_bucket_reserve(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t earliest,
                          int64_t now);

/* Learns that at most `left` may be taken at the time `when`. */
void sr_bucket_limit(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t left,
                     int64_t when);

enum { SR_WINDOW_SIZE = 60 };

/* The times of the latest requests, newest first, for a limit of so many in any period. */
struct sr_window {
    int64_t times[SR_WINDOW_SIZE]; /* 0: none */
};

/* The earliest time at which one more keeps to `count` in any `period_ms`. */
int64_t sr_window_opens(const struct sr_window *window, int count, int64_t period_ms);
void sr_window_add(struct sr_window *window, int64_t when);
