/* Loads and stores a JSON value in the state directory that must survive a reboot, such as why a
 * pool is closed. Writers need a lock of their own. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/json.h"

/* NULL if the file is missing, damaged or of another format. */
cJSON *sr_durable_load(const char *directory, const char *name);

int sr_durable_store(const char *directory, const char *name, const cJSON *value,
                     struct sr_error *err);
