/* Which regions a job's constraint and --nodelist leave it. */
#pragma once

#include <stdbool.h>

/* Whether a job with this constraint and this --nodelist could run in the region. */
bool sr_job_may_use_region(const char *features, const char *required_nodes, const char *region);
