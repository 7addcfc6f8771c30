/* The options with which a node in a remote region first tries to mount home. */
#include "node/boot/parts.h"
#include "tests/unit/support/cloud_support.h"

static void nfs_gets_more_connections_unless_the_admin_has_chosen(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"nfs", NULL, "nconnect=4"},
        {"nfs4", "hard,nosuid", "hard,nosuid,nconnect=4"},
        {"nfs", "hard,nconnect=1", "as given"},
        {"nfs", "sec=krb5i", "as given"},
        {"lustre", "flock", "as given"},
    };
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        SR_FREE char *options = sr_far_home_options(cases[i][0], cases[i][1]);
        assert_string_equal(options ?: "as given", cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nfs_gets_more_connections_unless_the_admin_has_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
