/* The step server: a process that has read the node's config and Slurm's once, and has its
 * children answer the plugin's calls (lib/job/step_call.h). The first call on a node starts it. It
 * keeps no state of any job, so it can be killed at any time. */
#pragma once

#include "node/step/pool.h"

/* Returns once this or another server is listening. `argv` is the program's. */
int sr_step_server_start(char **argv, sr_step_handler *handler, struct sr_error *err);
