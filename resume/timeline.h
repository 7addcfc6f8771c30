/* What sregion-ready adds to a job's story, for `sregion why`. A process of its own does the
 * writing, so the job waits for no disk. `node` is the first of the job's that is ours. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/job.h"

void sr_timeline_add_allocated(const struct sr_config *config, const struct sr_job *job,
                               const char *node);
void sr_timeline_add_nodes_up(const struct sr_config *config, const struct sr_job *job,
                              const char *node, int64_t took_ms);
