/* A JSON value in the state directory that outlasts a reboot. Writers bring their own lock. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/json.h"

/* NULL if the file is missing, damaged or of another format. */
cJSON *sr_durable_load(const char *directory, const char *name);

int sr_durable_store(const char *directory, const char *name, const cJSON *value,
                     struct sr_error *err);
