/* The walk through each region of each pool. */
#include "tests/unit/support/cloud_support.h"

#include "lib/config/pool_region.h"

static void each_pool_is_visited_once_in_each_of_its_regions(void **state)
{
    SR_FREE struct sr_pool *pools = calloc(2, sizeof(*pools));
    assert_non_null(pools);
    pools[0] = (struct sr_pool){
        .section.name = "a", .regions = {(char *[]){"west", "east", NULL}, 2}, .max_nodes = 4};
    pools[1] = (struct sr_pool){
        .section.name = "b", .regions = {(char *[]){"east", NULL}, 1}, .max_nodes = 1};
    const struct sr_config config = {.pools = pools, .pool_count = 2};
    SR_STRV struct sr_strv seen = {0};
    (void)state;
    for (struct sr_pool_region where = {0}; sr_pool_region_next(&config, &where);)
        assert_int_equal(sr_strv_take(&seen, sr_pool_region_hostlist(where)), 0);
    SR_FREE char *joined = sr_strv_join(&seen, " ");
    assert_string_equal(joined, "a-west-[1-4] a-east-[1-4] b-east-1");
    assert_int_equal(sr_pool_region_count(&config), seen.count);
    assert_false(
        sr_pool_region_equal(sr_pool_in(&pools[0], "east"), sr_pool_in(&pools[1], "east")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pool_is_visited_once_in_each_of_its_regions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
