/* What goes with calls to sregion-step, which does the work that must not happen inside slurmstepd.
 */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/util/strv.h"

/* False on every machine that sregion did not start, where the plugin does nothing. */
bool sr_is_sregion_node(void);

uint32_t sr_job_id_of(spank_t spank);

/* The text of the first reply that starts with `word`, or NULL. */
const char *sr_reply_text(const struct sr_strv *reply, const char *word);

/* Writes the reply's lines for the user to the step's standard error. */
void sr_reply_say(const struct sr_strv *reply);
