/* Whether Slurm on this node loads our SPANK plugin. Without it, a job in overlay or scratch mode
 * would work on the files at home. */
#pragma once

#include <stdbool.h>

#include "lib/util/error.h"

/* Whether the files that slurmd has require the plugin, without sr_plugin_restore()'s line.
 * Passes while it has none. Work for sr_supervise(), since they may include files at home. */
int sr_plugin_check(void *unused, struct sr_error *err);

/* Makes the next slurmstepd load the plugin, by a line of ours if a reconfigure has dropped it.
 * Sets *is_alone if slurmstepd is sure to load no other plugin. */
int sr_plugin_restore(bool *is_alone, struct sr_error *err);
