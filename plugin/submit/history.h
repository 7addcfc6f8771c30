/* slurmctld's end of lib/slurm/event.h: it records nodes' events, and answers questions. */
#pragma once

#include "lib/slurm/version.h"

/* False for a true submission. */
bool sr_history_is_meant(const job_desc_msg_t *job);

/* Returns the error code that the sender expects. Touches no disk. */
int sr_history_serve(const job_desc_msg_t *job, uint32_t sender, const char *config_path,
                     char **message);

void sr_history_stop(void);
