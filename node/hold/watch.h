/* sregion-node watch-holds: looks after output whatever Slurm thinks of the node. It keeps the
 * node's mark up to date, ends abandoned runs, and sends held output that has no keep-alive job. */
#pragma once

#include "lib/config/config.h"

_Noreturn void sr_watch_holds(const struct sr_config *config);
