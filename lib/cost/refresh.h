/* Keeps the stored prices fresh. For Slurm's user, who owns the state directory. */
#pragma once

#include "lib/config/config.h"

/* Reads the lists that are due, if any, for at most so long, or waits for the program that is
 * reading them. Logs what fails, and keeps the old prices then. Forks: not for use in a task. */
void sr_prices_refresh(const struct sr_config *config, unsigned seconds);
