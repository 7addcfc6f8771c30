/* The search domain in a node's resolv.conf. */
#include "node/boot/parts.h"
#include "tests/unit/support/cloud_support.h"

static void the_zone_comes_first_and_once(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"nameserver 1\n", "nameserver 1\nsearch z\n"},
        {"search a\tb\nnameserver 1", "nameserver 1\nsearch z a b\n"},
        {"search a\n# note\ndomain b\n", "# note\nsearch z b\n"},
        {"nameserver 1\nsearch a z\n", "nameserver 1\nsearch z a\n"},
    };
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        SR_FREE char *text = sr_resolv_conf_with(cases[i][0], "z");
        assert_string_equal(text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_zone_comes_first_and_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
