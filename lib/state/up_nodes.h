/* The nodes that slurmctld has lately reported as up, and that have not been suspended since. A
 * job on such a node has nothing to wait for. An entry that is wrong delays a job until Slurm's
 * next tick, and one that is missing costs two requests, so no function here fails. */
#pragma once

#include <stdbool.h>

#include "lib/util/strv.h"

void sr_up_nodes_add(const char *state_dir, const char *node);
bool sr_up_nodes_has(const char *state_dir, const char *node);
void sr_up_nodes_remove(const char *state_dir, const struct sr_strv *nodes);
