/* Puts the conflicts of a job's output where a user who does not read its log will find them: in
 * `sregion why`, and in the job's Comment. */
#pragma once

#include "node/run/run.h"

/* Sums up the conflicts among the run's notices, unless it has told the same before. */
void sr_conflicts_report(const struct sr_run *run);
