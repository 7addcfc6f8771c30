/* A node's mark in its Extra. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/slurm/unsent.h"
#include "lib/util/cleanup.h"

static void a_mark_comes_and_goes_and_leaves_what_others_wrote(void **state)
{
    (void)state;
    static const char *const extras[] = {"", "rack 7", "{\"rack\":7}", "7 racks", "[1]", "{} \"x"};
    for (size_t i = 0; i < sizeof(extras) / sizeof(*extras); i++) {
        SR_FREE char *none = sr_unsent_jobs_in(extras[i]);
        SR_FREE char *first = sr_unsent_put(extras[i], "1:1001");
        SR_FREE char *second = sr_unsent_put(first, "2:1001,3:1002");
        SR_FREE char *jobs = sr_unsent_jobs_in(second);
        SR_FREE char *cleared = sr_unsent_put(second, "");
        assert_string_equal(none, "");
        assert_string_equal(jobs, "2:1001,3:1002");
        assert_string_equal(cleared, extras[i]);
    }
}

static void a_mark_stands_beside_the_keys_that_constraints_read(void **state)
{
    (void)state;
    SR_FREE char *extra = sr_unsent_put("{\"rack\": 7}", "1:1001");
    SR_FREE char *alone = sr_unsent_put(NULL, "1:1001");
    assert_string_equal(extra, "{\"rack\":7,\"sregion_unsent\":\"1:1001\"}");
    assert_string_equal(alone, "{\"sregion_unsent\":\"1:1001\"}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_comes_and_goes_and_leaves_what_others_wrote),
        cmocka_unit_test(a_mark_stands_beside_the_keys_that_constraints_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
