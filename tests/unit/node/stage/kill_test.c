/* A pass that is killed, fails or is overtaken at each of its points in turn. STAGE_SEEDS=N tries
 * that many random jobs. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "lib/util/file.h"
#include "tests/unit/support/stage_interrupt.h"
#include "tests/unit/support/stage_random.h"

enum {
    SEEDS = 2,
    LINES = 30000 /* several writes' worth */
};

static struct job *first, *second;
static struct interruption current;
static unsigned long seed;

static int name_failed_point(void **unused)
{
    if (current.point)
        fprintf(stderr, "failed at point %d, seed %lu, like_nfs %d\n", current.point, seed,
                current.like_nfs);
    return end_world(unused);
}

/* `conclude` runs after the interruption, and checks the outcome. */
static void at_each_point(void (*prepare)(void), struct interruption how, void (*conclude)(void))
{
    current = how;
    for (enum ending ending = KILLED; ending != NOT_REACHED;) {
        current.point++;
        new_world(NULL);
        prepare();
        ending = interrupt_pass(first, current);
        conclude();
    }
    assert_true(current.point > 2);
    current.point = 0;
}

static char *undisturbed;
static char *undisturbed_notices;

static void expect_undisturbed_result(void)
{
    finish(first);
    SR_FREE char *found = describe(HOME, MODES);
    SR_STRV struct sr_strv notices = {0};
    expect_same(found, undisturbed, "the result differs from an undisturbed pass's");
    sr_strv_split(&notices, undisturbed_notices, '\n');
    sr_strv_foreach (notice, &notices)
        expect_notice(first, notice);
}

static void compare_at_each_point(void (*prepare)(void), struct interruption how)
{
    new_world(NULL);
    prepare();
    finish(first);
    undisturbed = describe(HOME, MODES);
    undisturbed_notices = notices_of(first);
    at_each_point(prepare, how, expect_undisturbed_result);
    free(undisturbed);
    free(undisturbed_notices);
}

static void prepare_random(void)
{
    seed_random(seed);
    if (seed % 2)
        fill_randomly(HOME, NULL);
    first = start_job(seed % 2 ? OVERLAY : SCRATCH);
    work_randomly(first->view, NULL, 15);
    pass(first);
    work_randomly(first->view, NULL, 20);
}

TEST(random_jobs_survive_a_kill)
{
    const char *count = getenv("STAGE_SEEDS");
    for (seed = 1; seed <= (count ? strtoul(count, NULL, 10) : SEEDS); seed++)
        compare_at_each_point(prepare_random,
                              (struct interruption){.is_final = true, .like_nfs = seed / 2 % 2});
}

static void prepare_clashes(void)
{
    at_home("mkdir -p gone/deep; echo old | tee both changed gone/deep/f >kept; chmod 500 gone/*");
    first = start_job(OVERLAY);
    in_job(first,
           "echo job | tee both changed >new; chmod 0 new; chmod 700 gone/*; rm -r gone kept;"
           "mkdir -m 550 taken; echo 0 >.exitcode");
    at_home("echo home | tee both kept >taken");
}

static void prepare_renames(void)
{
    at_home("mkdir -p a/in b; echo a >a/f; echo b >b/f; echo in >a/in/f; chmod 500 b");
    first = start_job(OVERLAY);
    in_job(first, "echo sent >a/sent");
    pass(first);
    in_job(first, "mv a t; mv b a; mv t b; mv b/in in; echo again >b/sent");
}

static void prepare_scratch(void)
{
    at_home("echo old >f; echo old >dir");
    first = start_job(SCRATCH);
    in_job(first, "mkdir -m 750 new dir; echo job | tee f new/f >dir/f");
}

TEST(clashes_and_deletions_survive_a_kill)
{
    compare_at_each_point(prepare_clashes,
                          (struct interruption){.is_final = true, .like_nfs = true});
}

TEST(renames_survive_a_kill)
{
    compare_at_each_point(prepare_renames, (struct interruption){.is_final = true});
}

TEST(previous_versions_survive_a_kill)
{
    compare_at_each_point(prepare_scratch,
                          (struct interruption){.is_final = true, .like_nfs = true});
}

/* A failure to set a directory's mode is passed over, so only contents are compared. */
static void expect_contents_after_error(void)
{
    finish(first);
    expect_home("a/ a/f=b, b/ b/f=a, b/sent=again, in/ in/f=in,");
}

TEST(an_error_anywhere_is_mended_by_the_next_pass)
{
    at_each_point(prepare_renames, (struct interruption){.is_final = true, .error = EIO},
                  expect_contents_after_error);
}

static void prepare_checkpoint(void)
{
    at_home("echo 0 >state");
    first = start_job(OVERLAY);
    in_job(first, "mkdir tmp; echo 1 | tee state >tmp/part");
}

static void go_on_with_the_job(void)
{
    SR_FREE char *state = sr_file_read(HOME "/state", 100, NULL, &first->error);
    assert_true(sr_equal(state, "0\n") || sr_equal(state, "1\n"));
    in_job(first, "rm -r tmp; echo 2 >state");
    finish(first);
    expect_home("state=2,");
    expect_no_notice(first);
}

TEST(a_job_may_go_on_after_a_killed_pass)
{
    at_each_point(prepare_checkpoint, (struct interruption){.like_nfs = true}, go_on_with_the_job);
}

static void prepare_updates(void)
{
    at_home("mkdir d; seq 50000 | tee long short >read-only; echo old | tee touched d/a >small;"
            "chmod 444 read-only; ln d/a d/b; echo moved >a; ln a b.twin; for f in [lrst]*; do ln "
            "$f $f.twin; done");
    as_root("mkdir closed; seq 9 >closed/f; chmod 666 closed/f");
    first = start_watched_job(OVERLAY);
    in_job(first, "seq 2 60000 >long; echo 1 | tee short closed/f >new; echo newer >small; rm -r d;"
                  "chmod u+w read-only; echo 1 >read-only; chmod u-w read-only; ln new new.twin;"
                  "touch -hd @1 touched; chmod 600 touched; mv a b");
}

/* Even if the node is lost now, home has the old version or the new one, whole. */
static void expect_updates(void)
{
    at_home("for f in long .sregion-*.claim; do cksum $f 2>&1 || :; done | grep -q "
            "-e \"^$(seq 50000 | cksum)\" -e \"^$(seq 2 60000 | cksum)\"");
    finish(first);
    at_home(
        "for f in *.twin; do test $f -ef ${f%.twin}; done; seq 2 60000 | cmp - long;"
        "test $(stat -c %a read-only) = 444 -a $(stat -c %a:%Y touched) = 600:1; rm long *.twin");
    expect_home(
        "b=moved, closed/ closed/f=1, new=1, read-only=1, short=1, small=newer, touched=old,");
    expect_no_notice(first);
}

TEST(changes_in_place_survive_a_kill)
{
    at_each_point(prepare_updates, (struct interruption){.is_final = true, .like_nfs = true},
                  expect_updates);
}

static void prepare_one_update(void)
{
    at_home("echo older >f; ln f twin");
    first = start_watched_job(OVERLAY);
    in_job(first, "echo job >f");
}

static void change_it_again(void)
{
    in_job(first, "echo last >f");
    finish(first);
    expect_home("f=last, twin=last,");
}

static void change_it_at_home(void)
{
    at_home("echo home >f");
    finish(first);
    at_home("grep -qx home f; test ! -e f.sregion-1-node || grep -qx job f.sregion-1-node");
}

TEST(either_side_may_write_after_a_killed_change_in_place)
{
    at_each_point(prepare_one_update, (struct interruption){0}, change_it_again);
    at_each_point(prepare_one_update, (struct interruption){0}, change_it_at_home);
}

static void start_appenders(void)
{
    SR_FREE char *many = sr_format("seq %d >>all", LINES);
    first = start_job(OVERLAY);
    second = start_job(OVERLAY);
    watch_appends(first, "all");
    watch_appends(second, "all");
    in_job(first, many);
    in_job(second, "echo 1 more >>all");
}

static void prepare_appends(void)
{
    at_home("echo head >all");
    start_appenders();
}

static void finish_second(void)
{
    finish(second);
}

static void expect_each_line_once(void)
{
    SR_FREE char *check =
        sr_format("test \"$(ls -A)\" = all; test $(grep -cx '1 more' all) = 1;"
                  "test \"$(sed '1{/^head$/d}; /^1 more$/d' all)\" = \"$(seq %d)\"",
                  LINES);
    finish(second);
    finish(first);
    at_home(check);
}

TEST(appends_survive_a_kill_and_another_writer)
{
    const struct interruption kill = {.is_final = true, .like_nfs = true};
    at_each_point(prepare_appends, kill, expect_each_line_once);
    at_each_point(start_appenders, kill, expect_each_line_once);
}

static void prepare_shared_file(void)
{
    first = start_job(SCRATCH);
    watch_appends(first, "all");
    in_job(first, "echo job >>all");
    at_home("echo other >all");
}

static void rewrite_shared_file(void)
{
    in_job(first, "echo anew >all");
    finish(first);
    at_home("grep -qx other all; grep -qx anew all*");
}

TEST(a_kill_never_makes_a_merged_file_the_jobs_own)
{
    at_each_point(prepare_shared_file, (struct interruption){0}, rewrite_shared_file);
}

static void append_without_a_lock(void)
{
    at_home("echo unlocked >>all; : >written");
}

static void expect_unlocked_line(void)
{
    finish(first);
    at_home("grep -qx 30000 all; test ! -e written || grep -qx unlocked all");
}

static void expect_lock(void)
{
    struct flock lock = {.l_type = F_RDLCK};
    SR_CLOSE int fd = open(HOME "/all", O_RDONLY | O_CLOEXEC);
    assert_return_code(fcntl(fd, F_OFD_GETLK, &lock), errno);
    assert_int_equal(lock.l_type, F_WRLCK);
}

/* tmpfs would keep appends apart without it, but NFS does not. */
TEST(an_append_holds_its_lock_until_it_is_flushed)
{
    const struct interruption look = {.is_final = true,
                                      .only_call = SYS_fsync,
                                      .point = 1,
                                      .meanwhile = expect_lock,
                                      .goes_on = true};
    new_world(NULL);
    prepare_appends();
    assert_int_equal(interrupt_pass(first, look), SUCCEEDED);
}

/* As on NFS, where a write that the server refused can leave a hole. */
static void leave_a_hole(void)
{
    at_home("fallocate -p -o 4096 -l 4096 all");
}

TEST(an_append_whose_flush_fails_is_taken_back_with_its_holes)
{
    const struct interruption refusal = {.is_final = true,
                                         .only_call = SYS_fsync,
                                         .point = 1,
                                         .meanwhile = leave_a_hole,
                                         .error = EDQUOT};
    new_world(NULL);
    prepare_appends();
    assert_int_equal(interrupt_pass(first, refusal), FAILED);
    expect_home("all=head,");
    finish(first);
    at_home("(echo head; seq 30000) | cmp - all");
}

TEST(a_failed_append_takes_back_only_its_own_bytes)
{
    at_each_point(prepare_appends,
                  (struct interruption){
                      .is_final = true, .meanwhile = append_without_a_lock, .error = ENOSPC},
                  expect_unlocked_line);
}

static enum mode rivals_mode;
static bool are_rivals_watched;

static void prepare_rivals(void)
{
    at_home("echo old >f");
    first = start_job(rivals_mode);
    second = start_job(rivals_mode);
    if (are_rivals_watched) {
        watch_job(first);
        watch_job(second);
    }
    in_job(first, "echo one >f");
    in_job(second, "echo two >f");
}

static void expect_all_versions(void)
{
    finish(first);
    finish(second);
    at_home(rivals_mode == OVERLAY ? "test \"$(ls -A | xargs sort | xargs)\" = 'one two'"
                                   : "test \"$(ls -A | xargs sort | xargs)\" = 'old one two'");
}

TEST(a_rival_at_any_point_loses_no_version)
{
    const struct interruption overtake = {
        .is_final = true, .like_nfs = true, .meanwhile = finish_second, .goes_on = true};
    for (rivals_mode = SCRATCH; rivals_mode <= OVERLAY; rivals_mode++)
        at_each_point(prepare_rivals, overtake, expect_all_versions);
    rivals_mode = OVERLAY;
    are_rivals_watched = true;
    at_each_point(prepare_rivals, overtake, expect_all_versions);
}

static void prepare_appender_and_writer(void)
{
    at_home("echo old >f");
    first = start_job(OVERLAY);
    second = start_job(OVERLAY);
    watch_appends(first, "f");
    in_job(first, "echo one >>f");
    in_job(second, "echo two >f");
}

static void expect_both_lines(void)
{
    finish(second);
    at_home("grep -qx one f*; grep -qx two f*");
}

TEST(lines_for_a_file_that_is_replaced_are_kept)
{
    at_each_point(
        prepare_appender_and_writer,
        (struct interruption){.is_final = true, .meanwhile = finish_second, .goes_on = true},
        expect_both_lines);
}

static void prepare_straggler(void)
{
    first = start_job(SCRATCH);
    in_job(first, "echo 1 >early; echo 2 >late");
}

static void rename_late_file(void)
{
    in_job(first, "mv late later");
}

/* The tree goes with the node once a final pass succeeds. */
TEST(a_final_pass_fails_if_a_file_moves_away)
{
    current =
        (struct interruption){.is_final = true, .meanwhile = rename_late_file, .goes_on = true};
    int failures = 0;
    for (enum ending ending = KILLED; ending != NOT_REACHED;) {
        current.point++;
        new_world(NULL);
        prepare_straggler();
        ending = interrupt_pass(first, current);
        failures += ending == FAILED;
        if (ending == FAILED)
            finish(first);
        at_home("grep -qx 2 late*");
    }
    assert_true(failures > 0);
    current.point = 0;
}

#define POINT_TEST(test) cmocka_unit_test_teardown(test, name_failed_point)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POINT_TEST(clashes_and_deletions_survive_a_kill),
        POINT_TEST(renames_survive_a_kill),
        POINT_TEST(previous_versions_survive_a_kill),
        POINT_TEST(an_error_anywhere_is_mended_by_the_next_pass),
        POINT_TEST(a_job_may_go_on_after_a_killed_pass),
        POINT_TEST(changes_in_place_survive_a_kill),
        POINT_TEST(either_side_may_write_after_a_killed_change_in_place),
        POINT_TEST(appends_survive_a_kill_and_another_writer),
        POINT_TEST(a_kill_never_makes_a_merged_file_the_jobs_own),
        POINT_TEST(an_append_holds_its_lock_until_it_is_flushed),
        POINT_TEST(an_append_whose_flush_fails_is_taken_back_with_its_holes),
        POINT_TEST(a_failed_append_takes_back_only_its_own_bytes),
        POINT_TEST(a_rival_at_any_point_loses_no_version),
        POINT_TEST(lines_for_a_file_that_is_replaced_are_kept),
        POINT_TEST(a_final_pass_fails_if_a_file_moves_away),
        POINT_TEST(random_jobs_survive_a_kill),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
