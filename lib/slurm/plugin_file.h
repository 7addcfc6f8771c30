/* Which Slurm release a plugin was built for. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"

/* The SLURM_VERSION_NUMBER that a plugin was built for. It reads the file, since a plugin can only
 * be loaded by the daemon whose variables it uses. */
int sr_slurm_plugin_version(const char *path, uint32_t *version, struct sr_error *err);
