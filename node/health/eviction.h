/* `sregion-node watch-eviction`, which uses a spot VM's last seconds to save its jobs' output. */
#pragma once

#include "lib/config/config.h"

/* Waits for the notice. Then it drains the node and has Slurm end its jobs, whose epilogs send
 * their output home; the node powers down after those. */
int sr_watch_for_eviction(const struct sr_config *config, struct sr_error *err);
