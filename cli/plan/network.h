/* What must be made so that each region reaches home and sees the zone. Pure. */
#pragma once

#include "cli/output/findings.h"
#include "lib/cloud/network.h"

struct sr_network_step {
    enum { SR_MAKE_PEERING, SR_MAKE_ZONE, SR_MAKE_LINK } kind;
    const struct sr_network *from; /* NULL for the zone */
    const struct sr_network *to;   /* of a peering */
    size_t finding;                /* the index of its SR_VERDICT_TODO */
};

struct sr_network_plan {
    struct sr_network_step *steps;
    size_t count;
    bool must_wait; /* what has failed may only be unfinished */
};

/* Adds a finding for each network, peering and link, and for the zone. One that has failed takes
 * an admin's hand, and rules out all of the steps. The plan points into the topology. */
struct sr_network_plan sr_network_plan(const struct sr_config *config,
                                       const struct sr_topology *topology,
                                       struct sr_findings *findings);

static inline void sr_network_plan_clear(struct sr_network_plan *plan)
{
    free(plan->steps);
}
#define SR_NETWORK_PLAN SR_CLEANUP(sr_network_plan_clear)

/* Whether the two are peered directly, both ways. */
bool sr_networks_are_joined(const struct sr_network *one, const struct sr_network *other);

/* Of ranges like 10.1.0.0/16 or fd00::/48. False if either is not one. */
bool sr_ranges_overlap(const char *one, const char *other);
