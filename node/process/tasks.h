/* Ends a step's tasks from the node itself. Slurm has no call for that once their job is requeued,
 * or while slurmctld is away. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool sr_descends_from(pid_t id, pid_t ancestor);

/* Kills all that descends from this slurmstepd, but for sregion's own programs. */
void sr_kill_tasks(pid_t stepd);
