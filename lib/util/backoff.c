/* Doubles the wait after each failure, and adds random jitter. */
#include "lib/util/backoff.h"

#include <sys/random.h>

int64_t sr_jitter_ms(int64_t milliseconds)
{
    uint16_t share;
    if (getrandom(&share, sizeof(share), GRND_NONBLOCK) != sizeof(share))
        share = 0;
    return milliseconds + milliseconds / 4 * share / UINT16_MAX;
}

int64_t sr_backoff_ms(int failures)
{
    return sr_jitter_ms(failures > 5 ? 30000 : INT64_C(500) << failures);
}
