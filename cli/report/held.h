/* Held output, as every report shows it. Both are visitors for sr_slurm_held_list(). */
#pragma once

#include "lib/slurm/held.h"

#define SR_HELD_HEADINGS ">JOBID USER NODE STATE UNTIL DIRECTORY"

int sr_held_add_row(const struct sr_held_output *held, void *table, struct sr_error *err);
int sr_held_add_object(const struct sr_held_output *held, void *list, struct sr_error *err);
