/* The removal of a run's directories, whose contents a user controls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "node/run/run.h"

static void make_file(int directory, const char *name)
{
    SR_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(fd >= 0);
}

/* Each level has a file, an empty directory, and links to what must stay. */
static void assert_removes_levels(int levels)
{
    struct sr_error err;
    char top[] = "/tmp/remove_tree_test.XXXXXX";
    assert_non_null(mkdtemp(top));
    assert_int_equal(chdir(top), 0);
    make_file(AT_FDCWD, "kept");
    SR_CLOSE int directory = open(".", O_PATH | O_CLOEXEC);
    for (int level = 0; level < levels; level++) {
        SR_CLOSE int parent = directory;
        assert_int_equal(mkdirat(parent, "tree", 0700), 0);
        directory = openat(parent, "tree", O_PATH | O_CLOEXEC);
        make_file(directory, "file");
        assert_int_equal(mkdirat(directory, "empty", 0), 0);
        assert_int_equal(symlinkat(top, directory, "link"), 0);
    }
    assert_int_equal(symlink(top, "link"), 0);
    assert_int_equal(sr_remove_tree("tree", &err), 0);
    assert_int_equal(sr_remove_tree("link", &err), 0);
    assert_int_equal(sr_remove_tree("missing", &err), 0);
    assert_int_equal(unlink("kept"), 0);
    assert_int_equal(rmdir(top), 0);
}

static void a_tree_of_any_depth_goes_and_no_link_is_followed(void **state)
{
    (void)state;
    assert_removes_levels(3);
    assert_removes_levels(1200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_of_any_depth_goes_and_no_link_is_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
