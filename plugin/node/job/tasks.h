/* Ends a step's tasks from the node itself. Slurm has no call for that once their job is requeued,
 * or while slurmctld is away. */
#pragma once

#include <sys/types.h>

/* Kills all that descends from this slurmstepd, but for sregion's own programs. */
void sr_kill_tasks(pid_t stepd);
