/* Logs in to stream_host before the job's output needs it. ssh's login takes some twenty round
 * trips, which is much of a short job. So it is made while the job starts, and kept for a
 * minute.
 *
 * That is only for a host that the admin has named. Most jobs would never use the login, and a
 * submit host is there for people. */
#pragma once

#include "node/run/run.h"

/* Returns at once. A failure costs only time: a pass that finds no login makes its own. */
void sr_log_in_ahead(const struct sr_config *config, const struct sr_run *run);
