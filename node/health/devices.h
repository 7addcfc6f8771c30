/* The working devices that sysfs shows. */
#pragma once

#include <stdint.h>

int64_t sr_count_gpus(void);
int64_t sr_count_infiniband(void);
