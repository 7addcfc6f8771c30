/* Stopping nodes, as an operation for sr_power_run(). */
#pragma once

#include "lib/power/context.h"

extern const struct sr_power_operation sr_power_stop;
