/* What keeps new jobs from a pool in a region, in the words of the reports. */
#pragma once

#include "cli/output/table.h"
#include "cli/report/cluster_status.h"

char *sr_describe_ceiling(const struct sr_pool_status *pool_region);

/* Under the row of a pool in a region: its closure, or else that it is at the ceiling. */
void sr_note_blocker(struct sr_table *table, const struct sr_pool_status *pool_region);
