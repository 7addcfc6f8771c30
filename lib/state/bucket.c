#include "lib/state/bucket.h"

#include <sys/param.h>

/* How late an urgent waiter may come back and still be first. */
enum { URGENT_GRACE_MS = 250 };

int64_t sr_bucket_take(struct sr_bucket *bucket, const struct sr_rate *rate, bool urgent,
                       int64_t now)
{
    int64_t available_at = bucket->full_at - (rate->burst - 1) * rate->interval_ms;
    if (!urgent)
        available_at = MAX(available_at, bucket->urgent_until);
    if (available_at <= now) {
        bucket->full_at = MAX(bucket->full_at, now) + rate->interval_ms;
        return 0;
    }
    if (urgent)
        bucket->urgent_until = available_at + URGENT_GRACE_MS;
    return available_at - now;
}

void sr_bucket_limit(struct sr_bucket *bucket, const struct sr_rate *rate, int64_t left,
                     int64_t when)
{
    if (left < rate->burst)
        bucket->full_at = MAX(bucket->full_at, when + (rate->burst - left) * rate->interval_ms);
}
