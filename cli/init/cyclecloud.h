/* From CycleCloud's parameters to a draft. docs/admin/cyclecloud.md has the rules. */
#pragma once

#include "cli/init/draft.h"

/* Adds to the list `unused` an object with "parameter" and "reason" for each that has a value and
 * was not carried over. Only parameters that are known to hold no secret are ever read. */
int sr_cyclecloud_convert(const cJSON *parameters, cJSON *draft, cJSON *unused,
                          struct sr_error *err);
