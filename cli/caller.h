/* Who runs a command, and whose jobs it shows. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/power/program.h"

/* Good until the next call. The number, if this host has no such user. */
const char *sr_user_name(uid_t uid);

#define SR_HOLDS_HIDDEN "PrivateData=jobs hides held output; `sregion why JOB` tells of your own"
#define SR_CLOSURES_HIDDEN "PrivateData=reservations hides closed pools and the spending ceiling"

struct sr_viewer {
    bool is_admin; /* root or Slurm's user */
    bool misses_holds;
    bool misses_closures;
};

/* Call sr_slurm_start() first. */
int sr_viewer_load(struct sr_viewer *viewer, struct sr_error *err);

/* For a command that users run, perhaps on a login node. Like sr_start_as_admin(), it warns if
 * the last good config stands in. */
struct sr_config *sr_load_users_config(struct sr_error *err);

/* sr_program_start(), for a command that no other user may run. */
int sr_start_as_admin(struct sr_program *program, struct sr_error *err);
