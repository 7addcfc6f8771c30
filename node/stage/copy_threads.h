/* Work on many files at once. Lanes are threads that mostly wait for a file server, so their number
 * does not depend on the cores. */
#pragma once

#include <stddef.h>

#include "lib/util/error.h"

enum { SR_MAX_LANES = 64 };

typedef int sr_lane_work(size_t index, void *context, struct sr_error *err);

/* Calls `work` for each index below `count`, lowest first, in at most `width` lanes. Each lane
 * starts with the caller's identity. After a failure no more work begins. */
int sr_lanes_run(size_t count, size_t width, sr_lane_work *work, void *context,
                 struct sr_error *err);
