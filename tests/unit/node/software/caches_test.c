/* Root's care of the software caches, on a scratch disk of 64 MiB with a reserve of 4. */
#include <fcntl.h>
#include <sys/mount.h>
#include <time.h>

#include "lib/util/boot_id.h"
#include "lib/util/clock.h"
#include "lib/util/units.h"
#include "node/run/scratch_disk.h"
#include "node/software/caches.h"
#include "tests/unit/support/stage_world.h"

#define DISK "/mnt" /* a scratch root cannot be in /tmp */
#define BASE DISK "/sregion"
#define TOP BASE "/software"

static struct sr_config config = {.self.name = "node", .node.scratch_reserve = 4 * SR_MIB};
static struct sr_error err;

static int new_disk(void **unused)
{
    new_world(unused);
    while (umount2(DISK, MNT_DETACH) == 0)
        continue;
    as_root("mount -t tmpfs -o mode=755,size=64M,nr_inodes=200 scratch " DISK "; mkdir " BASE);
    config.node.software_cache_size = 12 * SR_MIB;
    return 0;
}

static int open_cache(uid_t uid, int64_t tmp_mib, int64_t *limit)
{
    const struct sr_user user = {.uid = uid, .gid = uid};
    int cache = sr_software_cache_open(&config, BASE, &user, tmp_mib * SR_MIB, limit, &err);
    if (cache < 0)
        fail_msg("%s", err.text);
    return cache;
}

static int64_t limit_mib(int64_t tmp_mib)
{
    int64_t limit;
    close(open_cache(USER, tmp_mib, &limit));
    return limit / SR_MIB;
}

static void in_cache(uid_t uid, const char *script)
{
    SR_FREE char *whole = sr_format("cd " TOP "/%u-* && %s", uid, script);
    as_root(whole);
}

static void set_usage(uid_t uid, uint64_t bytes, time_t seconds_ago)
{
    SR_CLOSE int cache = open_cache(uid, 0, &(int64_t){0});
    SR_CLOSE int usage = openat(cache, "usage", O_WRONLY | O_CREAT, 0600);
    const struct timespec when = {.tv_sec = time(NULL) - seconds_ago};
    assert_int_equal(write(usage, &bytes, sizeof(bytes)), sizeof(bytes));
    assert_return_code(futimens(usage, (struct timespec[]){when, when}), errno);
}

/* With copies of 1 MiB, named from 1, which is the oldest. */
static void fill(uid_t uid, int copies, time_t used_seconds_ago)
{
    set_usage(uid, copies * SR_MIB, used_seconds_ago);
    SR_FREE char *script =
        sr_format("for n in $(seq %d -1 1); do fallocate -l 1M $n; touch -d @$n $n; done", copies);
    in_cache(uid, script);
}

/* The copies from `first` to `last` are left, and are what the count says. */
static void expect_copies(uid_t uid, int first, int last)
{
    SR_FREE char *script = sr_format("test \"$(ls -v)\" = \"$(seq %d %d; echo usage)\" && "
                                     "test $(od -An -td8 -N8 usage) = %d || { ls -v; false; }",
                                     first, last, (last - first + 1) << 20);
    in_cache(uid, script);
}

static int start_run(struct sr_run *run, int64_t tmp_mib)
{
    *run = (struct sr_run){
        .label = strdup("1"), .user = {USER, USER, NULL, 0}, .tmp_bytes = tmp_mib * SR_MIB};
    return sr_scratch_disk_make_run_dirs(&config, run, &err);
}

TEST(a_cache_is_its_users_but_only_through_the_descriptor)
{
    SR_CLOSE int own = open_cache(USER, 0, &(int64_t){0});
    SR_CLOSE int other = open_cache(OTHER_USER, 0, &(int64_t){0});
    SR_CLOSE int again = open_cache(USER, 0, &(int64_t){0});
    SR_AS_USER;
    SR_CLOSE int copy = openat(own, "copy", O_WRONLY | O_CREAT, 0600);
    assert_return_code(faccessat(again, "copy", F_OK, AT_EACCESS), errno);
    assert_int_equal(openat(other, "copy", O_WRONLY | O_CREAT, 0600), -1);
    assert_int_equal(openat(own, "..", O_RDONLY), -1);
    SR_FREE char *path = sr_format("../%u-%s", USER, sr_boot_id());
    assert_int_equal(openat(own, path, O_PATH), -1);
    assert_int_equal(errno, EACCES);
}

TEST(the_limit_spares_a_small_disk_and_the_jobs_tmp)
{
    assert_int_equal(limit_mib(0), 12);
    config.node.software_cache_size = 10240 * SR_MIB;
    assert_int_equal(limit_mib(0), 16);
    assert_int_equal(limit_mib(55), 5);
    fill(USER, 3, 0);
    assert_int_equal(limit_mib(55), 4);
    set_usage(USER, UINT64_MAX, 0);
    assert_int_equal(limit_mib(55), 16);
}

TEST(a_size_of_zero_turns_it_off_and_frees_the_disk)
{
    int64_t limit = 1;
    SR_RUN struct sr_run run = {0};
    fill(USER, 2, 0);
    assert_int_equal(start_run(&run, 0), 0);
    SR_CLOSE int cache = sr_scratch_disk_open_cache(&config, &run, &limit);
    assert_return_code(faccessat(cache, "2", F_OK, 0), errno);
    config.node.software_cache_size = 0;
    assert_int_equal(sr_scratch_disk_open_cache(&config, &run, &limit), -1);
    assert_int_equal(limit, 0);
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), 0);
    expect_copies(USER, 1, 0);
}

TEST(the_cache_of_an_earlier_boot_is_not_used_and_goes)
{
    fill(USER, 2, 0);
    as_root("mv " TOP "/4242-* " TOP "/4242-earlier");
    SR_CLOSE int cache = open_cache(USER, 0, &(int64_t){0});
    assert_int_equal(faccessat(cache, "1", F_OK, 0), -1);
    sr_software_caches_trim(&config, BASE);
    as_root("test ! -e " TOP "/4242-earlier && test -d " TOP "/4242-*");
}

TEST(together_they_stay_within_the_size_and_the_least_recently_used_pays)
{
    fill(USER, 6, 10);
    fill(OTHER_USER, 6, 100);
    sr_software_caches_trim(&config, BASE);
    expect_copies(OTHER_USER, 1, 6);
    fill(1000, 2, 50);
    sr_software_caches_trim(&config, BASE);
    expect_copies(OTHER_USER, 5, 6);
    expect_copies(1000, 1, 2);
    fill(USER, 9, 10);
    sr_software_caches_trim(&config, BASE);
    expect_copies(OTHER_USER, 1, 0);
    expect_copies(1000, 2, 2);
    expect_copies(USER, 1, 9);
}

TEST(a_false_count_or_time_costs_nobody_else_a_copy)
{
    fill(USER, 6, 100);
    fill(OTHER_USER, 2, 0);
    set_usage(OTHER_USER, UINT64_MAX, 0);
    set_usage(1000, INT64_MAX, 0);
    sr_software_caches_trim(&config, BASE);
    expect_copies(USER, 1, 6);
    expect_copies(OTHER_USER, 1, 2);
    fill(OTHER_USER, 7, -100000);
    sr_software_caches_trim(&config, BASE);
    expect_copies(USER, 1, 6);
    expect_copies(OTHER_USER, 4, 7);
}

TEST(no_link_is_followed_and_no_pipe_is_waited_for)
{
    for (uid_t uid = 1; uid <= 4; uid++)
        fill(uid, 1, 0);
    as_root("mkdir " DISK "/d; echo precious | tee " DISK "/a " DISK "/b " DISK "/d/c >/dev/null");
    in_cache(1, "ln -sf " DISK "/a usage; ln -s " DISK "/d directory");
    in_cache(2, "ln -f " DISK "/b usage");
    in_cache(3, "rm usage; mkfifo usage; mkdir below");
    in_cache(4, ": >usage");
    assert_true(sr_software_caches_make_room(BASE, 64 * SR_MIB));
    as_root("cd " DISK "; test $(cat a b d/c | grep -cx precious) = 3");
    as_root("test -z \"$(find " TOP " -name 1)\"");
}

TEST(they_make_room_for_a_jobs_tmp_whatever_their_counts_say)
{
    SR_RUN struct sr_run run = {0};
    fill(USER, 10, 0);
    set_usage(USER, 0, 0);
    assert_int_equal(start_run(&run, 53), 0);
    expect_copies(USER, 5, 10);
}

TEST(a_job_that_can_never_fit_neither_empties_them_nor_waits_for_them)
{
    SR_RUN struct sr_run run = {0};
    fill(USER, 2, 0);
    config.node.deliver_retry = 60;
    int64_t began = sr_now_ms();
    assert_int_equal(start_run(&run, 100), -1);
    assert_true(sr_now_ms() - began < config.node.deliver_retry * 1000);
    config.node.deliver_retry = 0;
    expect_copies(USER, 1, 2);
}

TEST(they_give_up_their_inodes_too)
{
    SR_RUN struct sr_run run = {0};
    fill(USER, 0, 0);
    in_cache(USER, "! touch $(seq 200) 2>/dev/null");
    assert_int_equal(sr_free_bytes(BASE), 0);
    assert_int_equal(start_run(&run, 0), 0);
}

TEST(they_shrink_as_a_job_fills_the_disk_and_only_then_is_it_blamed)
{
    SR_RUN struct sr_run run = {0};
    fill(USER, 10, 0);
    assert_int_equal(start_run(&run, 0), 0);
    as_root("fallocate -l 39M " BASE "/1/tmp/big");
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), 0);
    expect_copies(USER, 1, 10);
    as_root("fallocate -l 48M " BASE "/1/tmp/big");
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), 0);
    expect_copies(USER, 6, 10);
    set_usage(USER, 0, 0);
    as_root("fallocate -l 57M " BASE "/1/tmp/big");
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), 0);
    expect_copies(USER, 10, 10);
    as_root("fallocate -l 61M " BASE "/1/tmp/big");
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), -1);
    expect_copies(USER, 1, 0);
}

TEST(a_full_disk_fails_only_a_job_whose_own_writes_filled_it)
{
    SR_RUN struct sr_run run = {0};
    fill(USER, 10, 0);
    assert_int_equal(start_run(&run, 0), 0);
    as_root("! cat /dev/zero >" DISK "/admins 2>/dev/null");
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), 0);
    as_root("rm " DISK "/admins");
    fill(USER, 10, 0);
    as_root("! cat /dev/zero >" BASE "/1/tmp/big 2>/dev/null");
    assert_int_equal(sr_scratch_disk_check_space(&config, &run, &err), -1);
    assert_non_null(strstr(err.text, "the job has filled the local disk"));
}

TEST(they_give_way_to_a_stage_in)
{
    SR_RUN struct sr_run run = {0};
    fill(USER, 10, 0);
    assert_int_equal(start_run(&run, 0), 0);
    SR_DISK_WATCH pid_t watch = sr_scratch_disk_watch(&config, &run);
    as_root("timeout 60 sh -c 'for n in $(seq 58); do "
            "until fallocate -l ${n}M " BASE
            "/1/work/input; do sleep 0.01; done; done' 2>/dev/null");
}

#define DISK_TEST(test) cmocka_unit_test_setup_teardown(test, new_disk, end_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(a_cache_is_its_users_but_only_through_the_descriptor),
        DISK_TEST(the_limit_spares_a_small_disk_and_the_jobs_tmp),
        DISK_TEST(a_size_of_zero_turns_it_off_and_frees_the_disk),
        DISK_TEST(the_cache_of_an_earlier_boot_is_not_used_and_goes),
        DISK_TEST(together_they_stay_within_the_size_and_the_least_recently_used_pays),
        DISK_TEST(a_false_count_or_time_costs_nobody_else_a_copy),
        DISK_TEST(no_link_is_followed_and_no_pipe_is_waited_for),
        DISK_TEST(they_make_room_for_a_jobs_tmp_whatever_their_counts_say),
        DISK_TEST(a_job_that_can_never_fit_neither_empties_them_nor_waits_for_them),
        DISK_TEST(they_give_up_their_inodes_too),
        DISK_TEST(they_shrink_as_a_job_fills_the_disk_and_only_then_is_it_blamed),
        DISK_TEST(a_full_disk_fails_only_a_job_whose_own_writes_filled_it),
        DISK_TEST(they_give_way_to_a_stage_in),
    };
    enter_namespace();
    if (sr_strv_add(&config.node.scratch_roots, DISK) < 0)
        return EXIT_FAILURE;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
