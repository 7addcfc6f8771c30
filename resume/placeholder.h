/* Gives the placeholder address, 255.255.255.255, to a job's nodes that Slurm has yet to power
 * up. sregion-resume does that too, but a reconfigure just before it would stall slurmctld on
 * names that do not resolve. */
#pragma once

#include "lib/config/config.h"

int sr_give_placeholder_addresses(const struct sr_config *config, const struct sr_strv *names,
                                  struct sr_error *err);
