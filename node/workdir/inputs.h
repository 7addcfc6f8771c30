/* The two kinds of item in --stage-in: paths at home, and NAME:PATH in a mount. */
#pragma once

#include "lib/job/options.h"
#include "node/run/run.h"

/* Adds the items that name no mount. */
int sr_inputs_at_home(const struct sr_config *config, const struct sr_options *options,
                      struct sr_strv *paths, struct sr_error *err);

/* Copies the others to scratch, if there are any. Call it after those at home are in place and
 * the run's mode is settled, in a namespace where `mounts_dir` has the mounts. */
int sr_inputs_download(const struct sr_config *config, const struct sr_options *options,
                       const struct sr_run *run, const char *mounts_dir, struct sr_error *err);
