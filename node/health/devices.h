/* How many working GPUs and InfiniBand adapters the node has, for the health checks. */
#pragma once

#include <stdint.h>

int64_t sr_count_gpus(void);
int64_t sr_count_infiniband(void);
