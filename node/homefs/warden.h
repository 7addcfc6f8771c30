/* The warden is sregion-homefs while it is still root. It forks the daemons of one user's jobs,
 * which is cheaper than executing each, wakes those that the user stops, and starts their streams.
 * A daemon does not depend on it for anything else. It ends soon after its last daemon.
 *
 * It starts with a socket for orders as descriptor 0, and /dev/null as 1 and from 3 to
 * SR_SOFTWARE_FD. An order is one message of words, each ending with a NUL: the run's state
 * directory, the uid, the gid, the submit host, the stream's command if there is one, an empty
 * word, and the daemon's arguments. Its descriptors are a pipe for the answer, those from standard
 * error to SR_CONTROL_FD, and the software cache if there is one. The answer is the text of an
 * error, or an empty one when the daemon has its lock. */
#pragma once

#define SR_WARDEN_COMMAND "warden"

/* In the run's state directory. The daemon holds the lock, and leads a process group. */
#define SR_DAEMON_LOCK_FILE "homefs.lock"
#define SR_STREAM_ERRORS_FILE "stream.errors"

/* Returns only in a new daemon, with its arguments. */
char **sr_warden_serve(char **argv, int *argc);
