/* The controller's end of lib/slurm/event.h. It recognises the test submissions that carry an
 * event or a query, adds events to the history, and answers queries from its index. */
#pragma once

#include "lib/slurm/version.h"

/* False for a true submission. */
bool sr_event_server_is_addressed(const job_desc_msg_t *job);

/* Returns the error code that the sender expects. Touches no disk. */
int sr_event_server_handle(const job_desc_msg_t *job, uint32_t sender, const char *config_path,
                           char **message);

void sr_event_server_stop(void);
