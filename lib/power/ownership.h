/* Protects a VM that has the cluster's tags but no controller tag. A copy of this controller may
 * have made it. */
#pragma once

#include "lib/power/context.h"

/* Fails if another controller with this cluster's name may be using the node's VM. */
int sr_power_vm_require_own(struct sr_power_node *node, struct sr_outcome *outcome);
