/* The threads that send the backlog. Call these with the daemon's lock. */
#pragma once

/* Until this is called, nothing is sent. */
void sr_senders_start(void);

/* For when there may be more to send. */
void sr_senders_wake(void);
