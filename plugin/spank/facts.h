/* What only slurmstepd knows about a step, as arguments for sregion-step. */
#pragma once

#include <slurm/spank.h>

#include "lib/util/strv.h"

/* One of the SR_ROLE_ words, or NULL for a step that runs nothing of the job's. */
const char *sr_step_role(spank_t spank);

/* Whether this is the script of a job that does not have this node. slurmd checks that for other
 * steps, but runs any script that reaches its address. */
bool sr_is_misdirected_script(spank_t spank);

int sr_add_step_facts(spank_t spank, struct sr_strv *arguments);
