/* Calls to sregion-step, which does the work that must not happen inside slurmstepd. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* False on every machine that sregion did not start, where the plugin does nothing. */
bool sr_is_sregion_node(void);

/* Runs `sregion-step COMMAND job=ID ARGUMENTS...` and adds the lines of its reply. */
int sr_call_helper(spank_t spank, const char *command, const struct sr_strv *arguments,
                   struct sr_strv *reply, struct sr_error *err);

/* The text of the first reply that starts with `word`, or NULL. */
const char *sr_reply_text(const struct sr_strv *reply, const char *word);

/* Writes the reply's lines for the user to the step's standard error. */
void sr_reply_say(const struct sr_strv *reply);
