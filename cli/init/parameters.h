/* A CycleCloud parameters file, as `cyclecloud export_parameters` writes it. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/json.h"

enum { SR_MAX_PARAMETERS_BYTES = 1 << 20, SR_MAX_PARAMETERS = 1000 };

/* An object in which no name is repeated, in any case. No message quotes a value. */
cJSON *sr_parameters_parse(const char *text, size_t length, const char *path, struct sr_error *err);
