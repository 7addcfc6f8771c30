/* The plan of sregion setup, for networks that the simulator does not easily make. */
#include "cli/plan/network.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "lib/util/text.h"

enum { HOME, WEST, EAST, COUNT };

struct world {
    struct sr_config config;
    struct sr_region regions[COUNT];
    struct sr_network networks[COUNT];
    struct sr_peering peerings[COUNT][COUNT];
    char *ranges[COUNT][2];
    struct sr_topology topology;
    struct sr_findings findings;
    struct sr_network_plan plan;
};

/* Three networks with nothing between them. */
static int set_up(void **state)
{
    static char *const facts[COUNT][3] = {{"home", "/v/home", "10.0.0.0/16"},
                                          {"west", "/v/west", "10.1.0.0/16"},
                                          {"east", "/v/east", "10.2.0.0/16"}};
    struct world *world = *state = calloc(1, sizeof(*world));
    world->config.cluster.dns_zone = "zone.example";
    world->config.azure.dns_resource_group = "group";
    for (int i = 0; i < COUNT; i++) {
        world->regions[i] = (struct sr_region){.section.name = facts[i][0], .peering = true};
        world->ranges[i][0] = facts[i][2];
        world->networks[i] = (struct sr_network){.region = &world->regions[i],
                                                 .id = facts[i][1],
                                                 .name = facts[i][0],
                                                 .location = facts[i][0],
                                                 .has_subnet = true,
                                                 .ranges = {world->ranges[i], 1},
                                                 .peerings = world->peerings[i]};
    }
    world->topology = (struct sr_topology){world->networks, COUNT, world->networks, false};
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    sr_findings_clear(&world->findings);
    sr_network_plan_clear(&world->plan);
    free(world);
    return 0;
}

static struct sr_peering *peer(struct world *world, int from, char *remote,
                               enum sr_connection_state how)
{
    struct sr_peering *peering = &world->peerings[from][world->networks[from].peering_count++];
    *peering = (struct sr_peering){
        .name = "theirs", .selector = "-n theirs", .remote_id = remote, .state = how};
    return peering;
}

/* Plans, and wants this many steps, and one failure with these words or, for NULL, none. */
static void expect(struct world *world, size_t steps, const char *words)
{
    sr_findings_clear(&world->findings);
    sr_network_plan_clear(&world->plan);
    world->plan = sr_network_plan(&world->config, &world->topology, &world->findings);
    assert_int_equal(world->plan.count, steps);
    assert_int_equal(sr_findings_count(&world->findings, SR_VERDICT_FAILED), words != NULL);
    for (size_t i = 0; i < world->findings.count; i++) {
        const struct sr_finding *finding = &world->findings.items[i];
        if (finding->verdict != SR_VERDICT_FAILED)
            continue;
        assert_string_equal(finding->detail, words);
        assert_non_null(finding->fix);
    }
}

static void ranges_overlap_when_one_holds_the_other(void **state)
{
    static const struct {
        const char *one, *other;
        bool overlap;
    } cases[] = {
        {"10.0.0.0/8", "10.255.3.0/24", true},   {"10.0.0.0/17", "10.0.128.0/17", false},
        {"10.0.0.0/23", "10.0.1.255/32", true},  {"10.0.0.0/23", "10.0.2.0/32", false},
        {"0.0.0.0/0", "192.168.0.0/16", true},   {"fd00::/48", "fd00:0:0:7::/64", true},
        {"fd00::/48", "fd00:0:1::/48", false},   {"::/0", "10.0.0.0/8", false},
        {"10.0.0.0/999", "10.0.0.0/999", false}, {"10.0.0.0", "10.0.0.0/8", false},
    };
    (void)state;
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        assert_int_equal(sr_ranges_overlap(cases[i].one, cases[i].other), cases[i].overlap);
        assert_int_equal(sr_ranges_overlap(cases[i].other, cases[i].one), cases[i].overlap);
    }
}

static void compute_regions_must_not_overlap_each_other(void **state)
{
    struct world *world = *state;
    world->ranges[EAST][0] = "10.1.4.0/22";
    expect(world, 8, "10.1.4.0/22 of east overlaps 10.1.0.0/16 of west");
    world->regions[WEST].peering = false;
    expect(world, 6, NULL);
}

static void a_network_must_not_overlap_its_new_peers_peers(void **state)
{
    struct world *world = *state;
    char *ranges[] = {"10.2.0.0/15", NULL};
    peer(world, HOME, "/v/office", SR_CONNECTION_READY)->remote_ranges =
        (struct sr_strv){ranges, 1};
    expect(world, 8, "10.2.0.0/16 of east overlaps 10.2.0.0/15 of office, a peer of home");
    ranges[0] = "10.9.0.0/16";
    char *like_home[] = {"10.0.7.0/24", NULL};
    peer(world, WEST, "/v/lab", SR_CONNECTION_READY)->remote_ranges =
        (struct sr_strv){like_home, 1};
    expect(world, 8, "10.0.0.0/16 of home overlaps 10.0.7.0/24 of lab, a peer of west");
}

static void half_a_peering_is_completed_whatever_its_name_and_case(void **state)
{
    peer(*state, HOME, "/V/West", SR_CONNECTION_PENDING);
    expect(*state, 7, NULL);
}

static void only_our_own_failures_are_tried_again(void **state)
{
    struct world *world = *state;
    struct sr_peering *peering = peer(world, HOME, "/v/west", SR_CONNECTION_FAILED);
    expect(world, 7, "theirs has failed");
    peering->is_ours = true;
    expect(world, 8, NULL);
    world->networks[EAST].link = SR_CONNECTION_FAILED;
    expect(world, 7, "the zone's link to east has failed");
    world->networks[EAST].link_is_ours = true;
    expect(world, 8, NULL);
}

static void what_is_under_way_is_waited_for(void **state)
{
    struct world *world = *state;
    world->networks[EAST].link = SR_CONNECTION_PENDING;
    expect(world, 7, "Azure has not finished it");
    assert_true(world->plan.must_wait);
}

static void a_peering_of_some_subnets_gets_a_warning(void **state)
{
    struct world *world = *state;
    struct sr_peering *peering = peer(world, HOME, "/v/west", SR_CONNECTION_READY);
    expect(world, 7, NULL);
    assert_int_equal(sr_findings_count(&world->findings, SR_VERDICT_WARNING), 0);
    peering->is_partial = true;
    expect(world, 7, NULL);
    assert_int_equal(sr_findings_count(&world->findings, SR_VERDICT_WARNING), 1);
}

static void a_network_in_another_region_gets_no_step(void **state)
{
    struct world *world = *state;
    world->networks[EAST].location = "north";
    expect(world, 5, "east is in north");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ranges_overlap_when_one_holds_the_other),
        TEST(compute_regions_must_not_overlap_each_other),
        TEST(a_network_must_not_overlap_its_new_peers_peers),
        TEST(half_a_peering_is_completed_whatever_its_name_and_case),
        TEST(only_our_own_failures_are_tried_again),
        TEST(what_is_under_way_is_waited_for),
        TEST(a_peering_of_some_subnets_gets_a_warning),
        TEST(a_network_in_another_region_gets_no_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
