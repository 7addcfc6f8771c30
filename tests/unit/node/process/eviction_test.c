/* How a spot VM's last seconds are shared between its jobs and their files. */
#include "node/process/eviction_notice.h"
#include "tests/unit/support/cloud_support.h"

static void files_get_the_last_twenty_seconds(void **state)
{
    (void)state;
    assert_int_equal(sr_eviction_grace_ms(30000), 10000);
    assert_int_equal(sr_eviction_grace_ms(600000), 580000);
}

static void jobs_keep_a_third_of_a_short_notice(void **state)
{
    (void)state;
    assert_int_equal(sr_eviction_grace_ms(12000), 4000);
    assert_int_equal(sr_eviction_grace_ms(-5000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_get_the_last_twenty_seconds),
        cmocka_unit_test(jobs_keep_a_third_of_a_short_notice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
