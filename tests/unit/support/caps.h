/* Caps on a test's own memory and processor time. Past the second, SIGXCPU ends the test. */
#pragma once

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static inline void set_cap(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        abort();
    limit.rlim_cur = most < limit.rlim_max ? most : limit.rlim_max;
    if (setrlimit(resource, &limit) < 0)
        abort();
}

static inline void cap_memory_and_time(rlim_t bytes, rlim_t seconds)
{
#ifdef __SANITIZE_ADDRESS__
    bytes = RLIM_INFINITY; /* the sanitizer maps terabytes */
#endif
    set_cap(RLIMIT_DATA, bytes);
    set_cap(RLIMIT_CPU, clock() / CLOCKS_PER_SEC + seconds);
}

static inline void lift_caps(void)
{
    set_cap(RLIMIT_DATA, RLIM_INFINITY);
    set_cap(RLIMIT_CPU, RLIM_INFINITY);
}
