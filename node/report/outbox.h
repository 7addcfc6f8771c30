/* The events that the step server's children have for slurmctld. One process sends a few at once,
 * and gathers any more, so that a series of short jobs shares the requests. */
#pragma once

#include <sys/types.h>

#include "lib/state/event.h"

/* For the server. Returns the sender's process id, or -1. The sender ends after the server and all
 * of its children, or when a request is stuck for a minute. */
pid_t sr_outbox_open(void);

/* In a child of the server. An urgent event leaves at once, behind all that wait. Returns false
 * if there is no sender to take it. */
bool sr_outbox_put(const struct sr_event *event, bool is_urgent);
