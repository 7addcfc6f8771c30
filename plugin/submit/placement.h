/* Where a job may run: a pure function of the config and the request. */
#pragma once

#include "lib/cost/prices.h"

/* The strings are NULL where the user gave nothing. */
struct sr_submission {
    const char *partitions; /* the default one, if the user named none */
    const char *region;
    const char *mount;
    const char *stage_in;
    const char *absent_inputs; /* those of its items that are known to be no files */
    const char *groups;        /* the user's, with colons; NULL leaves their check to the node */
    const char *account;
    bool account_unknown;
    const char *constraint;
    const char *prefer;
    const char *required_nodes;
    const char *excluded_nodes;
    const char *container_plugin;   /* the cluster's JobContainerType */
    bool runs_epilog_in_job;        /* the cluster has PrologFlags=RunInJob */
    const struct sr_prices *prices; /* for --region=cheapest */
    int64_t tmp_bytes;
    bool is_default_partition; /* the user named none */
    bool is_single_node;
    bool is_heterogeneous;
    bool may_change_partition; /* a reservation brings its own, which may not be ours */
};

/* What to change in the job. NULL, 0 and false leave a thing as it is. */
struct sr_placement {
    char *partitions;
    char *constraint;
    char *prefer;
    char *excluded_nodes; /* on top of the user's */
    char *asked_regions;  /* with commas */
    char *burst_regions;  /* with commas: those that a failover may turn the exclusion to */
    char *mounts;         /* with commas: the items of --mount */
    uint32_t min_nodes;
    bool takes_over_tmp;
    char *warning;
};

/* An error refuses the job, and is worded for its user. */
int sr_place(const struct sr_config *config, const struct sr_submission *job,
             struct sr_placement *placement, struct sr_error *err);

void sr_placement_clear(struct sr_placement *placement);
#define SR_PLACEMENT SR_CLEANUP(sr_placement_clear)
