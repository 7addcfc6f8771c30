/* Helpers with which each FUSE kind of mount builds its program's command line. */
#pragma once

#include "node/mounts/kinds/kind.h"

/* Starts the argv with the program and its command, if any. Then come the kind's defaults and
 * the admin's options as --NAME[=VALUE]; the programs take the last of a flag that is repeated. */
int sr_fuse_begin(const struct sr_share_spec *spec, const char *command, struct sr_recipe *recipe);

int sr_fuse_add(struct sr_recipe *recipe, const char *format, ...) SR_PRINTF(2);

/* The cache's limit in whole MiB. Never 0, which the programs take for their own default. */
int64_t sr_fuse_cache_mib(const struct sr_share_spec *spec);
