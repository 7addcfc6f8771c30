/* When a FUSE daemon's reading and writing count as progress of its uploads. */
#include "lib/util/units.h"
#include "node/mounts/upload_watch.h"
#include "tests/unit/support/cloud_support.h"

#define STEP (100 * (int64_t)SR_MIB)

enum { STEPS_IN_FILE = 400 };

struct daemon {
    struct sr_upload_watch watch;
    struct sr_backlog backlog;
    struct sr_traffic traffic;
};

static struct daemon with_files(size_t count)
{
    struct daemon daemon = {.backlog = {count, STEPS_IN_FILE * STEP}, .traffic = {STEP, STEP}};
    assert_true(sr_upload_makes_progress(&daemon.watch, daemon.backlog, daemon.traffic));
    return daemon;
}

/* Returns how many of the looks showed progress. */
static int work(struct daemon *daemon, int looks, int64_t read, int64_t written)
{
    int signs = 0;
    for (int i = 0; i < looks; i++) {
        daemon->traffic.read += read;
        daemon->traffic.written += written;
        signs += sr_upload_makes_progress(&daemon->watch, daemon->backlog, daemon->traffic);
    }
    return signs;
}

static void a_checksum_and_then_an_upload_get_on_throughout_also_when_repeated(void **state)
{
    (void)state;
    struct daemon daemon = with_files(1);
    for (int try = 0; try < 2; try++) {
        assert_int_equal(work(&daemon, STEPS_IN_FILE, STEP, 0), STEPS_IN_FILE);
        assert_int_equal(work(&daemon, STEPS_IN_FILE, STEP, STEP), STEPS_IN_FILE);
    }
}

static void endless_retries_stop_counting_until_a_file_arrives(void **state)
{
    (void)state;
    struct daemon daemon = with_files(2);
    work(&daemon, 6 * STEPS_IN_FILE, STEP, 0);
    assert_int_equal(work(&daemon, STEPS_IN_FILE, STEP, 0), 0);
    work(&daemon, 3 * STEPS_IN_FILE, STEP, STEP);
    assert_int_equal(work(&daemon, STEPS_IN_FILE, STEP, STEP), 0);
    daemon.backlog.files--;
    assert_int_equal(work(&daemon, STEPS_IN_FILE, STEP, 0), STEPS_IN_FILE);
}

static void chatter_is_no_progress(void **state)
{
    (void)state;
    struct daemon daemon = with_files(1);
    assert_int_equal(work(&daemon, STEPS_IN_FILE, 1000, 1000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checksum_and_then_an_upload_get_on_throughout_also_when_repeated),
        cmocka_unit_test(endless_retries_stop_counting_until_a_file_arrives),
        cmocka_unit_test(chatter_is_no_progress),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
