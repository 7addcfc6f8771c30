/* The daemon's side of its control socket, and the system calls of the job's that it is told of
 * first; see lib/job/homefs.h. */
#pragma once

/* Starts the threads, which last as long as the daemon. */
int sr_control_start(void);
