/* The placeholder address for a job's nodes that Slurm has yet to power up. Resume sets it too, but
 * a reconfigure between the power-up and that would stall slurmctld on a name that nothing has. */
#pragma once

#include "lib/config/config.h"

int sr_give_placeholders(const struct sr_config *config, const struct sr_strv *names,
                         struct sr_error *err);
