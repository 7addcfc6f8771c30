/* The text of Slurm's files that follows from a config. Pure. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/plugstack.h"

#define SR_SLURM_FRAGMENT "sregion-slurm.conf"
#define SR_GRES_FRAGMENT "sregion-gres.conf"

/* Slurm keeps only a setting's last line, so the lists in `site`, the lines of slurm.conf, are
 * joined to ours. What cannot be joined goes to `warnings`. NULL without memory. */
char *sr_slurm_lines(const struct sr_config *config, const struct sr_strv *site,
                     struct sr_strv *warnings);

bool sr_has_gres(const struct sr_config *config);
char *sr_gres_lines(const struct sr_config *config);
