/* How the eviction watch tells the jobs' keepers that this spot VM is about to go. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

#define SR_EVICTION_NOTICE "/run/sregion-node.evicted"

static inline bool sr_is_being_evicted(void)
{
    return access(SR_EVICTION_NOTICE, F_OK) == 0;
}
