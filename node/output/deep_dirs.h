/* Directories that are too deep to go to their place. No wait would fix that, so the job fails at
 * once, and they go home in pieces: N is a directory, and N.path says where it belongs. */
#pragma once

#include "node/run/run.h"
#include "node/stage/deliver.h"

/* Fails with the message for the job. */
int sr_refuse_depth(const struct sr_config *config, const struct sr_run *run, struct sr_error *err);

/* After the job: moves them from the plan's tree to sr_deep_dir(). Safe to repeat. */
int sr_cut_deep_directories(const struct sr_config *config, const struct sr_run *run,
                            const struct sr_delivery_plan *plan, struct sr_error *err);

/* The old files of a renamed directory are only at home, under a name that the job deleted. */
bool sr_may_have_cut_rename(const struct sr_run *run);
