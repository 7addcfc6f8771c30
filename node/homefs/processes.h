/* What the daemon needs to know of the job's processes, from /proc. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool sr_is_being_killed(pid_t thread);

/* Whether any watched process of the user's has a socket that could reach another host, or cannot
 * be looked at. Another job's process on this node counts too, which only costs speed. */
bool sr_user_may_have_socket(void);
