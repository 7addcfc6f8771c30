/* Time for deadlines and for messages. */
#pragma once

#include <stdint.h>

/* Milliseconds on a clock that never jumps, for deadlines and durations. */
int64_t sr_now_ms(void);

void sr_sleep_ms(int64_t milliseconds);

struct sr_time_text {
    char text[32];
};

/* Seconds since 1970 in local time, as Slurm shows times. Empty if no calendar reaches so far. */
struct sr_time_text sr_local_time(int64_t seconds);
