/* slurmctld's end of lib/slurm/event.h: it records nodes' events, and answers questions. */
#pragma once

#include "lib/slurm/version.h"

/* False for a true submission. */
bool sr_event_server_is_addressed(const job_desc_msg_t *job);

/* Returns the error code that the sender expects. Touches no disk. */
int sr_event_server_handle(const job_desc_msg_t *job, uint32_t sender, const char *config_path,
                           char **message);

void sr_event_server_stop(void);
