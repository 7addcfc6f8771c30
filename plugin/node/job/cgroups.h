#pragma once

#include "lib/util/error.h"

/* Moves this process to the top of every mounted cgroup hierarchy, of version 1 or 2. There the
 * end of a step does not kill it, and it does not keep the step's cgroup from being removed. */
int sr_leave_cgroups(struct sr_error *err);
