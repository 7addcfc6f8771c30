/* Large resumes that run at once do their work in one process, and so do large suspends: one set
 * of connections and listings serves them all. The first leads. Each of the others keeps its own
 * locks, turn at the request budget and exit status, and takes its work back if the leader dies. */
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
