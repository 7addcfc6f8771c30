/* The events that the step server's children have for slurmctld. The server sends a few at once,
 * and gathers any more, so that a series of short jobs shares the requests. */
#pragma once

#include "lib/state/event.h"

/* In a child of the server. An urgent event leaves at once, behind all that wait. Returns false
 * if there is no server to take it. */
bool sr_outbox_put(const struct sr_event *event, bool is_urgent);

/* The rest is for the server. Returns a descriptor to poll, or -1. */
int sr_outbox_open(void);

/* Takes in new events, and sends those that are due. Returns the milliseconds until the next are,
 * or -1. */
int sr_outbox_tend(void);

/* For a new child. */
void sr_outbox_leave_to_parent(void);

/* Sends all that wait. */
void sr_outbox_close(void);
