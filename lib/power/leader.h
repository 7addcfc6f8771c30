/* Runs large resumes that overlap in one process, and likewise large suspends, to save memory
 * and connections. The first program becomes the leader, and later ones hand their nodes to it.
 * Each request keeps its own locks, share of the request budget and exit status, and its program
 * starts again if the leader dies. docs/dev/design-decisions.md has the measurements. */
#pragma once

#include "lib/power/program.h"
#include "lib/power/run.h"

struct sr_invocation {
    const struct sr_program *program;
    const char *path; /* of the program */
    const char *hostlist;
    struct sr_power power; /* as for sr_power_run() */
    struct sr_strv wide;
    void (*afterwards)(const struct sr_config *config); /* follows each one's work; or NULL */
};

/* As sr_power_run(), on the program's nodes. Does not return if another program takes them. */
int sr_power_run_or_hand_over(const struct sr_invocation *invocation, struct sr_error *err);
