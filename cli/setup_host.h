/* The part of sregion setup that is on the controller: directories, Slurm's files and units. */
#pragma once

#include "cli/findings.h"
#include "cli/slurm_plan.h"

/* Adds a finding for each thing, and with `applies` also does what is to do, up to a failure. */
void sr_setup_host(const struct sr_config *config, const struct sr_slurm_plan *files, bool applies,
                   struct sr_findings *findings);
