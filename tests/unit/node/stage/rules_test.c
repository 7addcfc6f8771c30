/* An example for each rule in docs/dev/staging.md. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "node/fs/path.h"
#include "tests/unit/support/stage_world.h"

static int watch_home(void)
{
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    assert_return_code(
        inotify_add_watch(watch, HOME, IN_CREATE | IN_MODIFY | IN_MOVED_TO | IN_DELETE), errno);
    return watch;
}

/* "+name" arrived by a rename, "-name" went, and "!name" was written where readers could see. */
static void expect_events(int watch, const char *expected)
{
    char buffer[1 << 14] __attribute__((aligned(__alignof__(struct inotify_event))));
    SR_FREE char *seen = strdup("");
    ssize_t length = read(watch, buffer, sizeof(buffer));
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (void *)(buffer + at);
        const char *sign = event->mask & IN_MOVED_TO ? "+" : event->mask & IN_DELETE ? "-" : "!";
        if (!sr_after_prefix(event->name, ".sregion-"))
            sr_append(&seen, "%s%s%s", *seen ? " " : "", sign, event->name);
        at += (ssize_t)sizeof(*event) + event->len;
    }
    assert_string_equal(seen, expected);
}

static int write_log(void *context, struct sr_error *err)
{
    (void)context;
    (void)err;
    at_home("echo >.sregion-log; mv .sregion-log log");
    return 0;
}

TEST(files_arrive_whole_and_in_order_then_deletions_then_markers)
{
    at_home("echo old | tee gone >m");
    struct job *job = start_job(OVERLAY);
    in_job(job, "echo 0 >.exitcode; rm gone; echo 1 >m");
    in_job(job, "until [ z -nt m ]; do echo 2 >z; done; until [ a -nt z ]; do echo 3 >a; done");
    job->plan.before_markers = write_log;
    SR_CLOSE int watch = watch_home();
    finish(job);
    expect_events(watch, "+m +z +a -gone +log +.exitcode");
    assert_int_equal(job->totals.files, 4);
    assert_int_equal(job->totals.bytes, 8);
}

static void resize_home(const char *option)
{
    assert_return_code(mount(NULL, HOME, NULL, MS_REMOUNT, option), errno);
}

TEST(a_full_home_holds_back_deletions_and_markers_until_it_has_room)
{
    at_home("echo old | tee gone >big");
    struct job *job = start_job(OVERLAY);
    in_job(job, "seq 100000 >big; echo 1 >small; rm gone; echo 0 >.exitcode");
    resize_home("size=64k");
    assert_int_equal(try_pass(job, true), -1);
    expect_error(job, "cannot send \"big\" to \"" HOME "\": No space left on device");
    expect_home("big=old, gone=old, small=1,");
    resize_home("size=4m");
    finish(job);
    at_home("seq 100000 | cmp - big; rm big");
    expect_home(".exitcode=0, small=1,");
}

TEST(a_full_home_gets_no_half_of_an_append)
{
    at_home("echo head >all");
    struct job *job = start_job(OVERLAY);
    watch_appends(job, "all");
    in_job(job, "seq 100000 >>all");
    resize_home("size=128k");
    assert_int_equal(try_pass(job, true), -1);
    expect_home("all=head,");
    resize_home("size=4m");
    finish(job);
    at_home("(echo head; seq 100000) | cmp - all");
}

TEST(a_file_changed_on_both_sides_keeps_both_versions)
{
    at_home("echo old >f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "echo job | tee f >new; echo same >equal");
    at_home("echo home | tee f new >new.sregion-1-node; echo same >equal");
    pass(job);
    in_job(job, "echo later >f");
    finish(job);
    expect_home("equal=same, f=home, f.sregion-1-node=later, new=home, new.sregion-1-node=home, "
                "new.sregion-1-node-2=job,");
    expect_notice(
        job,
        "\"f\" changed at home while the job ran; the version from node is \"f.sregion-1-node\"");
}

TEST(scratch_keeps_an_older_file_that_the_job_never_saw)
{
    at_home("echo old >f; echo same >equal");
    struct job *job = start_job(SCRATCH);
    in_job(job, "echo job >f; echo same >equal");
    finish(job);
    expect_home("equal=same, f=job, f.sregion-1-previous=old,");
    expect_notice(job, "that version is now \"f.sregion-1-previous\"");
}

TEST(an_equal_file_from_someone_else_never_becomes_the_jobs_own)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "echo same >f; touch -d @1 f");
    at_home("echo same >f; touch -d @1 f");
    pass(job);
    in_job(job, "echo job >f");
    finish(job);
    expect_home("f=same, f.sregion-1-node=job,");
}

TEST(a_delete_spares_what_was_made_or_changed_at_home)
{
    at_home("mkdir d; echo old | tee f d/old >d/changed");
    struct job *job = start_job(OVERLAY);
    in_job(job, "rm -r f d");
    at_home("echo home | tee f d/changed >d/new");
    finish(job);
    expect_home("d/ d/changed=home, d/new=home, f=home,");
    expect_notice(job, "the job deleted \"d/changed\", but it changed at home, and is kept");
}

TEST(old_files_moved_into_a_deleted_directory_stay)
{
    at_home("mkdir d precious; echo old >precious/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "rm -r d");
    at_home("mv precious d; echo new >d/precious/g");
    finish(job);
    expect_home("d/ d/precious/ d/precious/f=old, d/precious/g=new,");
}

TEST(old_files_moved_to_where_the_job_made_a_directory_stay)
{
    at_home("mkdir precious; echo old | tee precious/f >precious/g");
    struct job *job = start_job(OVERLAY);
    in_job(job, "mkdir out; echo job >out/f");
    at_home("mv precious out");
    finish(job);
    expect_home("out/ out/f=job, out/f.sregion-1-previous=old, out/g=old,");
}

TEST(a_deletion_that_home_refuses_holds_nothing)
{
    as_root("mkdir -m 777 d; echo old >d/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "rm d/f; echo 0 >.exitcode");
    as_root("chmod 755 d");
    finish(job);
    expect_home(".exitcode=0, d/ d/f=old,");
    expect_notice(job, "\"d/f\", but it stays at home: Permission denied");
}

TEST(an_open_file_waits_and_so_do_deletions_and_markers)
{
    at_home("echo old | tee gone >checkpoint");
    struct job *job = start_job(OVERLAY);
    in_job(job, "echo half >checkpoint; echo 1 >done; rm gone; echo 0 >.exitcode");
    SR_FREE char *path = sr_path_join(job->view, "checkpoint");
    SR_CLOSE int writer = open(path, O_WRONLY | O_CLOEXEC);
    pass(job);
    expect_home("checkpoint=old, done=1, gone=old,");
    job->plan.destination = "/nonexistent";
    pass(job);
    job->plan.destination = HOME;
    sr_closep(&writer);
    pass(job);
    expect_home(".exitcode=0, checkpoint=half, done=1,");
}

TEST(a_renamed_directory_waits_for_the_end)
{
    at_home("mkdir a other; echo old >a/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "mv a b; echo job >b/g; rmdir other; echo job >other");
    pass(job);
    expect_home("a/ a/f=old, other=job,");
    expect_notice(job, "\"a\" was renamed to \"b\"");
    in_job(job, "grep -qx old b/f");
    finish(job);
    expect_home("b/ b/f=old, b/g=job, other=job,");
}

TEST(sent_files_moved_out_of_a_renamed_directory_are_sent_again)
{
    at_home("mkdir d");
    struct job *job = start_job(OVERLAY);
    in_job(job, "mkdir d/sub; echo job >d/sub/f");
    pass(job);
    in_job(job, "mv d e; mkdir d; mv e/sub d");
    finish(job);
    expect_home("d/ d/sub/ d/sub/f=job, e/");
}

TEST(a_directory_moved_away_and_back_is_sent_again)
{
    at_home("mkdir d; echo old >d/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "rm -r d; mkdir d; echo job >d/f");
    pass(job);
    in_job(job, "mv d e");
    pass(job);
    in_job(job, "mv e d");
    finish(job);
    expect_home("d/ d/f=job,");
}

TEST(a_rename_needs_no_more_rights_than_the_job_did)
{
    as_root("mkdir mine; chown 4242 mine; chown 0 .; chmod 755 .");
    at_home(
        "mkdir -p mine/closed/a; echo old >mine/closed/a/f; chmod 500 mine/closed/a mine/closed");
    struct job *job = start_job(OVERLAY);
    job->may_fall_back = true; /* a receiver can make no journal there */
    in_job(job, "cd mine/closed; chmod 700 .; mv a b; chmod 500 .");
    finish(job);
    expect_home("mine/ mine/closed/ mine/closed/b/ mine/closed/b/f=old,");
    at_home("test ! -w mine/closed -a ! -w mine/closed/b");
}

TEST(a_directory_renamed_again_after_the_end_loses_nothing)
{
    at_home("mkdir a; echo old >a/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "mv a b");
    finish(job);
    in_job(job, "mv b c");
    finish(job);
    expect_home("b/ b/f=old, c/");
    expect_notice(job, "\"a\" is gone from home");
}

TEST(what_the_job_sent_and_then_removed_is_taken_back)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir -p a/b; echo job | tee a/b/f >edited; chmod 500 a/b a");
    pass(job);
    at_home("echo home >edited");
    in_job(job, "chmod -R 700 a; rm -r a edited");
    finish(job);
    expect_home("edited=home,");
}

TEST(scratch_writes_through_homes_links_but_not_its_own)
{
    at_home("mkdir real; ln -s real link");
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir real; echo 1 >real/f; ln -s real own");
    pass(job);
    in_job(job, "mv real link; rm own; mkdir own; echo 2 >own/g");
    finish(job);
    expect_home("link->real own/ own/g=2, real/ real/f=1,");
}

static void narrow(struct job *job, const char *globs)
{
    sr_strv_split(&job->selection, globs, ',');
    job->plan.selection = &job->selection;
}

TEST(globs_narrow_what_goes)
{
    at_home("echo old | tee gone.csv >stays");
    struct job *job = start_job(OVERLAY);
    narrow(job, "*.csv,out/keep,typo");
    in_job(job,
           "mkdir -p out/keep tmp; rm gone.csv stays; echo 1 | tee out/keep/a out/b tmp/c.csv >d");
    finish(job);
    expect_home("gone.csv=old, out/ out/keep/ out/keep/a=1, stays=old, tmp/ tmp/c.csv=1,");
    expect_notice(job, "--stage-out=typo matches nothing");
}

TEST(nothing_is_deleted_if_anything_is_left_out)
{
    at_home("echo only | tee moved.csv packed.csv >refilled.csv");
    struct job *job = start_job(OVERLAY);
    narrow(job, "*.csv");
    in_job(job, "mv packed.csv ../scratch-1; echo sent >sent.csv");
    pass(job);
    in_job(job, "gzip <../scratch-1/packed.csv >packed.gz; gzip sent.csv; mv moved.csv moved.bak;"
                "mv refilled.csv refilled.bak; echo new >refilled.csv");
    finish(job);
    expect_home("moved.csv=only, packed.csv=only, refilled.csv=new, "
                "refilled.csv.sregion-1-previous=only, sent.csv=sent,");
    expect_notice(job, "so what it deleted stays");
}

TEST(deletions_under_globs_wait_for_the_end)
{
    at_home("mkdir d; echo old | tee d/f >gone.csv");
    struct job *job = start_job(OVERLAY);
    narrow(job, "*.csv,d");
    in_job(job, "rm -r gone.csv d; mkdir d; echo 1 | tee new.csv >temporary");
    pass(job);
    expect_home("d/ d/f=old, gone.csv=old, new.csv=1,");
    in_job(job, "rm temporary");
    finish(job);
    expect_home("d/ new.csv=1,");
}

TEST(globs_that_match_no_output_cost_none_of_it)
{
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        new_world(NULL);
        at_home("echo old | tee input.csv gone.csv >both");
        struct job *job = prepare_job(mode);
        assert_int_equal(stage_in(job, "input.csv,gone.csv"), 0);
        mount_job(job);
        narrow(job, "*.csv,result");
        in_job(job, "mkdir result results; echo job | tee both >results/out; rm gone.csv");
        pass(job);
        expect_home("both=old, gone.csv=old, input.csv=old, result/");
        finish(job);
        expect_home("both=job, both.sregion-1-previous=old, gone.csv=old, input.csv=old, result/ "
                    "results/ results/out=job,");
        expect_notice(job, "so all of it goes home");
    }
}

TEST(a_tree_that_is_too_deep_fails_but_stops_nothing_else)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "echo 1 >result; echo 0 >.exitcode; mkdir -p $(printf 'd/%.0s' $(seq 257))");
    assert_int_equal(try_pass(job, true), -1);
    expect_error(job, "more than 256 directories deep");
    at_home("test -e result -a ! -e .exitcode");
}

TEST(holes_stay_holes_and_pipes_stay_behind)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "truncate -s 1G sparse; echo 1 >>sparse; truncate -s 2G sparse; mkfifo pipe");
    finish(job);
    at_home(
        "test ! -e pipe; test $(stat -c %s sparse) = 2147483648 -a $(stat -c %b sparse) -lt 9000");
    expect_notice(job, "\"pipe\" is a pipe");
}

TEST(appends_from_several_jobs_are_merged_once)
{
    at_home("echo head >all");
    struct job *jobs[] = {start_job(OVERLAY), start_job(OVERLAY), start_job(SCRATCH)};
    for (size_t i = 0; i < SR_COUNT(jobs); i++) {
        watch_appends(jobs[i], "all");
        watch_appends(jobs[i], "new");
        in_job(jobs[i], "echo same | tee -a all >>new");
        pass(jobs[i]);
    }
    in_job(jobs[0], "echo last >>all");
    for (size_t i = 0; i < SR_COUNT(jobs); i++)
        finish(jobs[i]);
    expect_home("all=head,same,same,same,last, new=same,same,same,");
}

TEST(jobs_that_end_together_lose_no_line_and_no_version)
{
    enum { JOBS = 8 };
    struct job *jobs[JOBS];
    at_home("echo old >f");
    for (int i = 0; i < JOBS; i++) {
        SR_FREE char *script = sr_format("seq %d %d 160000 >>all; echo %d >f", i + 1, JOBS, i + 1);
        jobs[i] = start_job(OVERLAY);
        watch_appends(jobs[i], "all");
        in_job(jobs[i], script);
    }
    for (int i = 0; i < JOBS; i++)
        if (fork() == 0)
            _exit(try_pass(jobs[i], true) < 0);
    for (int i = 0, status; i < JOBS; i++)
        assert_true(wait(&status) > 0 && status == 0);
    at_home("test \"$(sort -n all)\" = \"$(seq 160000)\"; test \"$(sort f*)\" = \"$(seq 8)\";"
            "test $(ls -A | wc -l) = 9");
}

TEST(an_edit_of_merged_lines_is_not_taken_for_an_append)
{
    struct job *job = start_job(SCRATCH);
    watch_appends(job, "all");
    in_job(job, "seq 1000 >>all");
    pass(job);
    in_job(job, "sed -i 1s/1/X/ all");
    finish(job);
    at_home("test $(head -1 all) = X -a $(wc -l <all) = 1000");
}

TEST(appends_to_a_file_rewritten_at_home_get_a_second_name)
{
    at_home("echo head >all");
    struct job *job = start_job(OVERLAY);
    watch_appends(job, "all");
    in_job(job, "echo job >>all");
    at_home("echo home >all");
    finish(job);
    expect_home("all=home, all.sregion-1-node=head,job,");
}

TEST(another_users_file_is_never_read)
{
    struct job *job = start_job(SCRATCH);
    as_root("cd ../scratch-1; echo secret >theirs; chown 4343 theirs; chmod 600 theirs");
    assert_int_equal(try_pass(job, true), -1);
    expect_error(job, "Permission denied");
    expect_home("");
}

TEST(links_at_home_never_lead_to_another_users_files)
{
    as_root("mkdir ../theirs; echo theirs >../theirs/f; chown -R 4343 ../theirs");
    SR_FREE char *before = describe(WORLD "/theirs", IDENTITY);
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = start_job(mode);
        watch_appends(job, "all");
        in_job(job, "rm -rf d f all; mkdir d; echo job | tee d/f f >>all");
        at_home("rm -rf ./*; ln -s ../theirs d; ln -s ../theirs/f f; ln -s ../theirs/f all");
        assert_int_equal(try_pass(job, true), mode == SCRATCH ? -1 : 0);
        SR_FREE char *after = describe(WORLD "/theirs", IDENTITY);
        assert_string_equal(after, before);
    }
}

TEST(set_id_bits_of_another_users_file_stay_behind)
{
    struct job *job = start_job(SCRATCH);
    as_root("cd ../scratch-1; echo 1 >tool; chown 4343 tool; chmod 6755 tool");
    finish(job);
    at_home("test $(stat -c %u:%a tool) = 4242:755");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(files_arrive_whole_and_in_order_then_deletions_then_markers),
        WORLD_TEST(a_full_home_holds_back_deletions_and_markers_until_it_has_room),
        WORLD_TEST(a_full_home_gets_no_half_of_an_append),
        WORLD_TEST(a_file_changed_on_both_sides_keeps_both_versions),
        WORLD_TEST(scratch_keeps_an_older_file_that_the_job_never_saw),
        WORLD_TEST(an_equal_file_from_someone_else_never_becomes_the_jobs_own),
        WORLD_TEST(a_delete_spares_what_was_made_or_changed_at_home),
        WORLD_TEST(old_files_moved_into_a_deleted_directory_stay),
        WORLD_TEST(old_files_moved_to_where_the_job_made_a_directory_stay),
        WORLD_TEST(a_deletion_that_home_refuses_holds_nothing),
        WORLD_TEST(an_open_file_waits_and_so_do_deletions_and_markers),
        WORLD_TEST(a_renamed_directory_waits_for_the_end),
        WORLD_TEST(sent_files_moved_out_of_a_renamed_directory_are_sent_again),
        WORLD_TEST(a_directory_moved_away_and_back_is_sent_again),
        WORLD_TEST(a_rename_needs_no_more_rights_than_the_job_did),
        WORLD_TEST(a_directory_renamed_again_after_the_end_loses_nothing),
        WORLD_TEST(what_the_job_sent_and_then_removed_is_taken_back),
        WORLD_TEST(scratch_writes_through_homes_links_but_not_its_own),
        WORLD_TEST(globs_narrow_what_goes),
        WORLD_TEST(nothing_is_deleted_if_anything_is_left_out),
        WORLD_TEST(deletions_under_globs_wait_for_the_end),
        WORLD_TEST(globs_that_match_no_output_cost_none_of_it),
        WORLD_TEST(a_tree_that_is_too_deep_fails_but_stops_nothing_else),
        WORLD_TEST(holes_stay_holes_and_pipes_stay_behind),
        WORLD_TEST(appends_from_several_jobs_are_merged_once),
        WORLD_TEST(jobs_that_end_together_lose_no_line_and_no_version),
        WORLD_TEST(an_edit_of_merged_lines_is_not_taken_for_an_append),
        WORLD_TEST(appends_to_a_file_rewritten_at_home_get_a_second_name),
        WORLD_TEST(another_users_file_is_never_read),
        WORLD_TEST(links_at_home_never_lead_to_another_users_files),
        WORLD_TEST(set_id_bits_of_another_users_file_stay_behind),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
