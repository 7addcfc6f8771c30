#pragma once

#include <stdint.h>

/* Milliseconds on a clock that never jumps, for deadlines and durations. */
int64_t sr_now_ms(void);

void sr_sleep_ms(int64_t milliseconds);
