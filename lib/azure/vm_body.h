/* The JSON bodies of the requests that create a VM and an availability set. Nothing is sent
 * here. */
#pragma once

#include <time.h>

#include "lib/config/nodes.h"
#include "lib/util/json.h"

/* The one PUT that makes a node: a tagged VM, with a NIC and a disk that are deleted with it. */
cJSON *sr_azure_vm_body(const struct sr_config *config, const struct sr_node *node,
                        const char *custom_data, time_t created);

/* The availability set that puts the node on one InfiniBand fabric with its pool's others. */
cJSON *sr_azure_availability_set_body(const struct sr_config *config, const struct sr_node *node);
