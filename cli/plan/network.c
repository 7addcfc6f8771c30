/* Compares the networks, peerings and DNS zone links that exist with those that the config needs.
 * The result is a list of steps and findings. */
#include "cli/plan/network.h"

#include <arpa/inet.h>
#include <strings.h>
#include <sys/param.h>

#include "lib/azure/rules/advice.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

#define NAME(network) ((network)->region->section.name)

struct planner {
    const struct sr_config *config;
    const struct sr_topology *topology;
    struct sr_findings *findings;
    struct sr_network_plan plan;
};

struct range {
    int family;
    unsigned char bytes[sizeof(struct in6_addr)];
    int64_t bits;
};

static bool parse_range(const char *text, struct range *range)
{
    struct sr_error ignored;
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(text, "/");
    snprintf(address, sizeof(address), "%.*s", (int)length, text);
    range->family = strchr(address, ':') ? AF_INET6 : AF_INET;
    return text[length] && inet_pton(range->family, address, range->bytes) == 1 &&
           sr_parse_count(text + length + 1, &range->bits, &ignored) == 0 &&
           range->bits <= (range->family == AF_INET ? 32 : 128);
}

bool sr_ranges_overlap(const char *one, const char *other)
{
    struct range a, b;
    if (!parse_range(one, &a) || !parse_range(other, &b) || a.family != b.family)
        return false;
    for (int64_t bit = 0; bit < MIN(a.bits, b.bits); bit++)
        if ((a.bytes[bit / 8] ^ b.bytes[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool carries_traffic(const struct sr_peering *peering)
{
    return peering && peering->state == SR_CONNECTION_READY && !peering->blocks_traffic;
}

bool sr_networks_are_joined(const struct sr_network *one, const struct sr_network *other)
{
    return carries_traffic(sr_network_peering(one, other)) &&
           carries_traffic(sr_network_peering(other, one));
}

static bool is_usable(const struct sr_network *network)
{
    return sr_equal(network->location, NAME(network));
}

static bool wants_peering(const struct planner *planner, const struct sr_network *network)
{
    const struct sr_network *home = planner->topology->home_network;
    return network != home && network->region->peering && home->region->peering &&
           is_usable(network) && is_usable(home);
}

/* For the finding that was just added. */
static void add_step(struct planner *planner, struct sr_network_step step)
{
    step.finding = planner->findings->count - 1;
    planner->plan.steps[planner->plan.count++] = step;
}

static void find_unfinished(struct planner *planner, const struct sr_subject *subject)
{
    sr_find(subject, SR_VERDICT_FAILED, "Azure has not finished it");
    sr_advise(subject, "wait a minute, and try again");
    planner->plan.must_wait = true;
}

static void plan_network(struct planner *planner, const struct sr_network *network)
{
    const struct sr_subject subject = sr_subject(planner->findings, "network", "%s", NAME(network));
    SR_FREE char *ranges = sr_strv_join(&network->ranges, ", ");
    if (!network->location) {
        sr_find(&subject, SR_VERDICT_FAILED, "there is no network %s", network->name);
    } else if (!is_usable(network)) {
        sr_find(&subject, SR_VERDICT_FAILED, "%s is in %s", network->name, network->location);
    } else if (!network->has_subnet) {
        sr_find(&subject, SR_VERDICT_FAILED, "%s has no subnet %s", network->name,
                basename(network->region->subnet));
    } else if (network->has_own_dns) {
        sr_find(&subject, SR_VERDICT_WARNING, "%s has DNS servers of its own", network->name);
        sr_advise(&subject, "see that they forward %s to Azure's resolver in a linked network",
                  planner->config->cluster.dns_zone);
        return;
    } else {
        sr_find(&subject, SR_VERDICT_OK, "%s, %s", network->name, ranges ?: "");
        return;
    }
    sr_advise(&subject,
              "make it there with `" SR_AZ_CREATE_NETWORK "`, or correct subnet in [region %s]",
              NAME(network));
}

static bool refuse_overlap(struct planner *planner, const struct sr_network *network,
                           const struct sr_strv *ranges, const char *owner)
{
    const struct sr_subject subject = sr_subject(planner->findings, "ranges", "%s", NAME(network));
    sr_strv_foreach (own, &network->ranges)
        sr_strv_foreach (range, ranges)
            if (sr_ranges_overlap(own, range)) {
                sr_find(&subject, SR_VERDICT_FAILED, "%s of %s overlaps %s of %s", own,
                        network->name, range, owner);
                sr_advise(&subject, "give one of the two another address range, or name a subnet "
                                    "of another network; Azure cannot peer these");
                return true;
            }
    return false;
}

static bool is_planned(const struct planner *planner, const char *id)
{
    for (size_t i = 0; i < planner->topology->count; i++) {
        const struct sr_network *network = &planner->topology->networks[i];
        if (strcasecmp(network->id, id) == 0 &&
            (network == planner->topology->home_network || wants_peering(planner, network)))
            return true;
    }
    return false;
}

/* A network must also be apart from all that its new peer is peered with. */
static void check_peers_of(struct planner *planner, const struct sr_network *peer,
                           const struct sr_network *network)
{
    for (size_t i = 0; i < peer->peering_count; i++) {
        const struct sr_peering *peering = &peer->peerings[i];
        SR_FREE char *owner =
            sr_format("%s, a peer of %s", basename(peering->remote_id), peer->name);
        if (!is_planned(planner, peering->remote_id))
            refuse_overlap(planner, network, &peering->remote_ranges, owner ?: "a peer");
    }
}

static void check_ranges(struct planner *planner, const struct sr_network *network)
{
    const struct sr_network *home = planner->topology->home_network;
    refuse_overlap(planner, network, &home->ranges, home->name);
    for (const struct sr_network *other = planner->topology->networks; other < network; other++)
        if (wants_peering(planner, other))
            refuse_overlap(planner, network, &other->ranges, other->name);
    if (sr_networks_are_joined(home, network))
        return;
    check_peers_of(planner, home, network);
    check_peers_of(planner, network, home);
}

static bool needs_making(const struct sr_peering *peering)
{
    return !peering || (peering->is_ours && peering->state == SR_CONNECTION_FAILED);
}

static void plan_peering(struct planner *planner, const struct sr_network *from,
                         const struct sr_network *to)
{
    const struct sr_subject subject =
        sr_subject(planner->findings, "peering", "%s to %s", NAME(from), NAME(to));
    const struct sr_peering *peering = sr_network_peering(from, to);
    const struct sr_peering *back = sr_network_peering(to, from);
    if (needs_making(peering)) {
        sr_find(&subject, SR_VERDICT_TODO, "peer %s with %s", from->name, to->name);
        add_step(planner, (struct sr_network_step){SR_MAKE_PEERING, from, to, 0});
    } else if (peering->state == SR_CONNECTION_DISCONNECTED ||
               peering->state == SR_CONNECTION_FAILED) {
        sr_find(&subject, SR_VERDICT_FAILED, "%s %s", peering->name,
                peering->state == SR_CONNECTION_FAILED ? "has failed" : "is disconnected");
        sr_advise(&subject,
                  "delete it, and run `sregion setup --apply`: " SR_AZ_DELETE_PEERING " %s",
                  peering->selector);
    } else if (peering->blocks_traffic) {
        sr_find(&subject, SR_VERDICT_FAILED, "%s lets no traffic through", peering->name);
        sr_advise(&subject, SR_AZ_UNBLOCK_PEERING " %s", peering->selector);
    } else if (peering->is_stale) {
        sr_find(&subject, SR_VERDICT_WARNING, "%s does not know the present ranges of %s",
                peering->name, to->name);
        sr_advise(&subject, SR_AZ_SYNC_PEERING " %s", peering->selector);
    } else if (peering->state == SR_CONNECTION_READY && peering->is_partial) {
        sr_find(&subject, SR_VERDICT_WARNING, "%s joins only parts of the networks", peering->name);
        sr_advise(&subject,
                  "see that it carries IPv4 between the nodes' subnet and those of the controller "
                  "and home: " SR_AZ_SHOW_PEERING " %s",
                  peering->selector);
    } else if (peering->state == SR_CONNECTION_READY) {
        sr_find(&subject, SR_VERDICT_OK, "connected");
    } else if (!back || back->state == SR_CONNECTION_FAILED) {
        sr_find(&subject, SR_VERDICT_OK, "waits for the other direction");
    } else {
        find_unfinished(planner, &subject);
    }
}

static void plan_zone(struct planner *planner)
{
    const struct sr_config *config = planner->config;
    const struct sr_subject subject =
        sr_subject(planner->findings, "zone", "%s", config->cluster.dns_zone);
    if (planner->topology->has_zone) {
        sr_find(&subject, SR_VERDICT_OK, "in the group %s", config->azure.dns_resource_group);
        return;
    }
    sr_find(&subject, SR_VERDICT_TODO, "make it in the group %s", config->azure.dns_resource_group);
    add_step(planner, (struct sr_network_step){.kind = SR_MAKE_ZONE});
}

static void plan_link(struct planner *planner, const struct sr_network *network)
{
    const struct sr_subject subject = sr_subject(planner->findings, "link", "%s", NAME(network));
    if (network->link == SR_CONNECTION_ABSENT ||
        (network->link == SR_CONNECTION_FAILED && network->link_is_ours)) {
        sr_find(&subject, SR_VERDICT_TODO, "link %s to the zone, and register its VMs",
                network->name);
        add_step(planner, (struct sr_network_step){.kind = SR_MAKE_LINK, .from = network});
    } else if (network->link == SR_CONNECTION_PENDING) {
        find_unfinished(planner, &subject);
    } else if (network->link != SR_CONNECTION_READY) {
        sr_find(&subject, SR_VERDICT_FAILED, "the zone's link to %s has failed", network->name);
        sr_advise(&subject, "delete it with `" SR_AZ_DELETE_ZONE_LINK "`, and run "
                            "`sregion setup --apply`");
    } else if (network->link_registers) {
        sr_find(&subject, SR_VERDICT_OK, "registers the VMs of %s", network->name);
    } else {
        sr_find(&subject, SR_VERDICT_WARNING,
                "does not register VMs, so sregion writes their names, 60 a minute");
        sr_advise(&subject, "for large bursts, turn the link's autoregistration on; a network can "
                            "have that in only one zone");
    }
}

static void plan_peerings(struct planner *planner, const struct sr_network *network)
{
    const struct sr_network *home = planner->topology->home_network;
    if (wants_peering(planner, network)) {
        check_ranges(planner, network);
        plan_peering(planner, home, network);
        plan_peering(planner, network, home);
    } else if (network != home) {
        const struct sr_subject subject =
            sr_subject(planner->findings, "peering", "%s", NAME(network));
        sr_find(&subject, SR_VERDICT_SKIPPED, "%s",
                is_usable(network) && is_usable(home) ? "the config says peering = no"
                                                      : "it takes both networks");
    }
}

struct sr_network_plan sr_network_plan(const struct sr_config *config,
                                       const struct sr_topology *topology,
                                       struct sr_findings *findings)
{
    enum { MOST_STEPS_EACH = 3 }; /* the home region has the zone in place of peerings */
    struct planner planner = {
        config, topology, findings,
        .plan.steps = calloc(topology->count, MOST_STEPS_EACH * sizeof(struct sr_network_step))};
    if (!planner.plan.steps) {
        findings->out_of_memory = true;
        return planner.plan;
    }
    for (size_t i = 0; i < topology->count; i++)
        plan_network(&planner, &topology->networks[i]);
    for (size_t i = 0; i < topology->count; i++)
        plan_peerings(&planner, &topology->networks[i]);
    plan_zone(&planner);
    for (size_t i = 0; i < topology->count; i++)
        if (is_usable(&topology->networks[i]))
            plan_link(&planner, &topology->networks[i]);
    return planner.plan;
}
