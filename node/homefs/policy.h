/* When writes may go to the spool, and when they must go straight home. A job that could tell
 * another host about a file must have that file at home by the time it has closed it. Call these
 * with the daemon's lock. */
#pragma once

#include <stdbool.h>

struct sr_watch {
    int scripts; /* whose new sockets and syncs the daemon is told of first */
    int steps;   /* whose syncs it is told of; they talk to srun all the time */
    bool has_socket;
    bool is_off; /* for the rest of the job */
};

extern struct sr_watch sr_watch;

bool sr_is_caching(void);

/* On NFS they take the spool even while close() waits for home; see appends.c. */
bool sr_spools_appends(void);
