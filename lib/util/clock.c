/* Reads the monotonic clock, sleeps, and formats local time. */
#include "lib/util/clock.h"

#include <errno.h>
#include <time.h>

int64_t sr_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sr_sleep_ms(int64_t milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

struct sr_time_text sr_local_time(int64_t seconds)
{
    struct sr_time_text shown = {""};
    struct tm local;
    if (localtime_r(&(time_t){seconds}, &local))
        strftime(shown.text, sizeof(shown.text), "%FT%T", &local);
    return shown;
}
