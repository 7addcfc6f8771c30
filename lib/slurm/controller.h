/* What the running slurmctld says about itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/util/error.h"

struct sr_controller {
    uid_t uid;     /* SlurmUser */
    char *servers; /* each SlurmctldHost as ADDRESS:PORT, with commas between; the caller frees */
    time_t started;
    bool hides_jobs; /* from other users, by PrivateData */
    bool hides_reservations;
};

int sr_slurm_controller_load(struct sr_controller *controller, struct sr_error *err);
