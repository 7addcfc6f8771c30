/* Starts a warden, the process that looks after a FUSE daemon. It outlives its caller, which
 * must be no descendant of a slurmstepd: Slurm finds a step's processes by their parents. */
#pragma once

#include "lib/util/error.h"

/* Runs in the new process, and must end it. It says why it cannot start on `ready`, and closes that
 * when it is in place. */
typedef void sr_warden(const void *context, int ready);

/* `daemon` is for the error's text. */
int sr_warden_start(sr_warden *warden, const void *context, const char *daemon,
                    struct sr_error *err);
