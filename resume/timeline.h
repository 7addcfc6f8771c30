/* The events that sregion-ready adds to a job's timeline, for `sregion why`. `node` is the first
 * of the job's nodes that belongs to a pool. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/job.h"

void sr_timeline_add_allocated(const struct sr_config *config, const struct sr_job *job,
                               const char *node);
void sr_timeline_add_nodes_up(const struct sr_config *config, const struct sr_job *job,
                              const char *node, int64_t took_ms);

/* For a process that the job does not wait for. */
void sr_timeline_write_allocated(const struct sr_config *config, const struct sr_job *job,
                                 const char *node);
