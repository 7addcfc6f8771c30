/* Keeps a token bucket as one number, the time at which it will be full again, and a sliding
 * window as the times of the latest requests. */
#include "lib/state/bucket.h"

#include <string.h>
#include <sys/param.h>

/* How long after its reserved time a caller may reserve again, and still be served first. */
enum { URGENT_GRACE_MS = 250 };

static int64_t next_free(const struct sr_bucket *bucket, const struct sr_rate *rate,
                         int64_t earliest)
{
    return MAX(earliest, bucket->full_at - (rate->burst - 1) * rate->interval_ms);
}

int64_t sr_bucket_take(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t earliest,
                       int64_t now)
{
    int64_t free_at = next_free(bucket, rate, MAX(earliest, bucket->urgent_until));
    if (free_at > now)
        return free_at - now;
    bucket->full_at = MAX(bucket->full_at, now) + rate->interval_ms;
    return 0;
}

int64_t sr_bucket_reserve(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t earliest,
                          int64_t now)
{
    int64_t free_at = next_free(bucket, rate, MAX(earliest, now));
    bucket->full_at = MAX(bucket->full_at, free_at) + rate->interval_ms;
    if (free_at > now)
        bucket->urgent_until = free_at + URGENT_GRACE_MS;
    return free_at;
}

void sr_bucket_limit(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t left,
                     int64_t when)
{
    if (left < rate->burst)
        bucket->full_at = MAX(bucket->full_at, when + (rate->burst - left) * rate->interval_ms);
}

int64_t sr_window_opens(const struct sr_window *window, int count, int64_t period_ms)
{
    int64_t oldest = window->times[count - 1];
    return MAX(window->times[0], oldest ? oldest + period_ms : 0);
}

void sr_window_add(struct sr_window *window, int64_t when)
{
    memmove(window->times + 1, window->times, sizeof(window->times) - sizeof(*window->times));
    window->times[0] = when;
}
