/* A marker is a file, named by `markers` in the config, that tells its reader that the job's
 * results are there, those on its mounts too. When that is in doubt, the markers wait for the
 * epilog, which sends them to a directory of their own. */
#pragma once

#include "node/run/run.h"
#include "node/stage/deliver.h"

/* While the job runs: whether a mount has failed, or still has files to upload. */
bool sr_markers_must_wait(const struct sr_config *config, const struct sr_run *run);

/* After the job: moves the plan's unsent markers out of its tree, unless they are known to be
 * true. sr_send_set_aside() takes them from there. Safe to repeat. */
int sr_markers_withhold(const struct sr_config *config, const struct sr_run *run,
                        const struct sr_delivery_plan *plan, struct sr_error *err);
