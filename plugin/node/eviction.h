/* A spot VM's last seconds. */
#pragma once

#include <unistd.h>

#include "lib/config/config.h"

#define SR_EVICTION_NOTICE "/run/sregion-node.evicted"

/* Waits for the notice. Then it drains the node and has Slurm end its jobs, whose epilogs send
 * their output home; the node powers down after those. */
int sr_watch_for_eviction(const struct sr_config *config, struct sr_error *err);

/* Whether the notice has come. */
static inline bool sr_is_being_evicted(void)
{
    return access(SR_EVICTION_NOTICE, F_OK) == 0;
}
