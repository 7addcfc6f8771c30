/* Who runs a command, and whose jobs it shows. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/power/program.h"

/* Good until the next call. "?" if this host has no such user. */
const char *sr_user_name(uid_t uid);

/* Whether this is root or Slurm's user. Call sr_slurm_start() first. */
int sr_is_admin(bool *is_admin, struct sr_error *err);

/* sr_program_start(), for a command that no other user may run. */
int sr_start_as_admin(struct sr_program *program, struct sr_error *err);
