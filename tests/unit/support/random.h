/* Random numbers that repeat from run to run. SREGION_SEED picks others. */
#pragma once

#include <stdlib.h>

static unsigned seed = 1;

static inline void seed_from_environment(void)
{
    seed = strtoul(getenv("SREGION_SEED") ?: "1", NULL, 10);
}

static inline unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) / 16 % limit;
}
