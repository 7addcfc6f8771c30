/* Removing all of the cluster's VMs. Jobs are ended first, so that their output goes home. */
#pragma once

#include "lib/config/config.h"

/* What there is to remove. */
struct sr_remains {
    struct sr_strv vms;
    struct sr_strv nodes;     /* those, and any that is awake in Slurm or has left a part behind */
    struct sr_strv with_work; /* where a job runs or is ending, so its output is not at home yet */
    struct sr_strv with_held; /* where output is held */
    size_t jobs;
};

void sr_remains_clear(struct sr_remains *remains);
#define SR_REMAINS SR_CLEANUP(sr_remains_clear)

/* Changes nothing. */
int sr_remains_survey(const struct sr_config *config, struct sr_remains *remains,
                      struct sr_error *err);

struct sr_teardown {
    const struct sr_config *config;
    bool discards_output;
    int64_t timeout; /* with jobs that are ending, in seconds */
    void (*show)(const char *stage, size_t left);

    /* Set by sr_teardown_run(). */
    struct sr_strv kept;   /* VMs with output */
    struct sr_strv failed; /* any others that are still there */
};

void sr_teardown_clear(struct sr_teardown *teardown);
#define SR_TEARDOWN SR_CLEANUP(sr_teardown_clear)

/* The pools must be closed, or jobs would start new VMs. For Slurm's user (program.h). */
int sr_teardown_run(struct sr_teardown *teardown, struct sr_error *err);
