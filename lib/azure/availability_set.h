/* Azure gives VMs one InfiniBand fabric only if they share an availability set. A pool has one in
 * each region. It costs nothing and holds no hardware while empty, so it is never deleted. */
#pragma once

#include "lib/azure/client.h"

/* Makes the set for this node unless it exists. A program asks once for all of the set's nodes. */
int sr_availability_set_provide(struct sr_cloud *cloud, const struct sr_node *node,
                                struct sr_outcome *outcome);

void sr_availability_sets_free(struct sr_availability_set *availability_sets);
