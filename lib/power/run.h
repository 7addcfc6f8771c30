/* One run of resume, suspend or reconcile: a task for each node, and one that watches Slurm and
 * cancels the tasks whose node Slurm now wants the other way. A lock for each node keeps programs
 * apart. */
#pragma once

#include "lib/power/context.h"

/* Works on all of the nodes, those in `wide` first. Fails if it did for any. */
int sr_power_run(struct sr_power *power, const struct sr_strv *names, const struct sr_strv *wide,
                 struct sr_error *err);
