/* How long to wait before a retry. */
#pragma once

#include <stdint.h>

/* The wait after so many failures: 1, 2, 4, 8, 16 and then 30 s, each up to a quarter longer, so
 * that callers that failed together do not come back together. */
int64_t sr_backoff_ms(int failures);

/* The time and up to a quarter more. */
int64_t sr_jitter_ms(int64_t milliseconds);
