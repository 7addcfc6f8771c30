/* Saves the files that a FUSE daemon never uploaded. They are results too, so they go home, or
 * are held like any output. */
#pragma once

#include "node/run/run.h"

/* Call when the daemons are gone. Safe to repeat. */
int sr_rescue_unsent(const struct sr_config *config, const struct sr_run *run,
                     struct sr_error *err);

/* Where withheld markers and directories that are too deep are put, on the scratch disk. No user
 * can enter either. Each goes home under its own name. */
char *sr_withheld_dir(const struct sr_config *config, const struct sr_run *run);
char *sr_deep_dir(const struct sr_config *config, const struct sr_run *run);
int sr_send_set_aside(const struct sr_config *config, const struct sr_run *run,
                      struct sr_error *err);
