/* software_paths, made absolute for one user's daemon. */
#include <fnmatch.h>
#include <pwd.h>

#include "node/software/patterns.h"
#include "tests/unit/support/stage_world.h"

static void expect_pattern(const char *path, const char *home, const char *expected)
{
    SR_FREE char *pattern = sr_software_pattern(path, home, HOME);
    assert_string_equal(pattern, expected);
}

TEST(the_tilde_is_the_users_home)
{
    expect_pattern("~/opt/*", HOME "/ann", HOME "/ann/opt/*");
    expect_pattern("~/opt", HOME "/ann//", HOME "/ann/opt");
    expect_pattern("~/opt", "/", "/opt");
    expect_pattern(HOME "/*/~", HOME "/ann", HOME "/*/~");
}

TEST(special_characters_in_a_homes_name_stand_for_themselves)
{
    SR_FREE char *pattern = sr_software_pattern("~/env?", HOME "/a*[b]\\c?", HOME);
    assert_int_equal(fnmatch(pattern, HOME "/a*[b]\\c?/env1", FNM_PATHNAME), 0);
    assert_int_equal(fnmatch(pattern, HOME "/axbcx/env1", FNM_PATHNAME), FNM_NOMATCH);
}

TEST(links_are_resolved_up_to_home_and_not_in_it)
{
    as_root("ln -s " HOME " " WORLD "/u; ln -s . " WORLD "/same; ln -s /usr " HOME "/apps");
    expect_pattern(WORLD "/u", NULL, HOME);
    expect_pattern(WORLD "/same/u/*/envs", NULL, HOME "/*/envs");
    expect_pattern(WORLD "/u/app[s]", NULL, HOME "/app[s]");
    expect_pattern(WORLD "/u/apps/lib", NULL, HOME "/apps/lib");
    expect_pattern("~/opt", WORLD "/u/ann", HOME "/ann/opt");
    expect_pattern(WORLD "/u*/envs", NULL, WORLD "/u*/envs");
    expect_pattern("/missing/envs", NULL, "/missing/envs");
    expect_pattern("/*/envs", NULL, "/*/envs");

    as_root("mkdir '" WORLD "/odd*'; ln -s 'odd*' " WORLD "/plain");
    SR_FREE char *pattern = sr_software_pattern(WORLD "/plain/*", NULL, WORLD "/odd*");
    assert_string_equal(pattern, WORLD "/odd\\*/*");
}

static void expect_for_user(uid_t uid, const char *expected)
{
    struct sr_error err;
    SR_STRV struct sr_strv paths = {0};
    SR_STRV struct sr_strv patterns = {0};
    assert_int_equal(sr_strv_split(&paths, "~/a," HOME "/b,~/c", ','), 0);
    assert_int_equal(sr_user_select(&(struct sr_user){.uid = uid, .gid = uid}, &err), 0);
    assert_int_equal(sr_software_patterns(&paths, HOME, &patterns, &err), 0);
    SR_FREE char *found = sr_strv_join(&patterns, ",");
    assert_string_equal(found, expected);
}

TEST(a_user_without_a_home_gets_the_other_patterns)
{
    const char *home = getpwuid(0)->pw_dir;
    SR_FREE char *all = sr_format("%s/a," HOME "/b,%s/c", home, home);
    expect_for_user(0, all);
    assert_null(getpwuid(USER));
    expect_for_user(USER, HOME "/b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(the_tilde_is_the_users_home),
        WORLD_TEST(special_characters_in_a_homes_name_stand_for_themselves),
        WORLD_TEST(links_are_resolved_up_to_home_and_not_in_it),
        WORLD_TEST(a_user_without_a_home_gets_the_other_patterns),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
