/* Staging among other users' files, odd names, replaced directories and very deep ones. */
#include "node/fs/path.h"
#include "node/output/deep_dirs.h"
#include "node/output/markers.h"
#include "node/output/rescue.h"
#include "tests/unit/support/caps.h"
#include "tests/unit/support/stage_world.h"

#define NEST(count) "$(printf 'd/%.0s' $(seq " #count "))"

/* Each byte that a name can have, in 254 names, and the longest name. */
#define FOR_EACH_NAME(command)                                          \
    "for code in $(seq 1 46) $(seq 48 255); do "                        \
    "name=$(printf \"\\\\$(printf %o $code) x \"); " command "; done; " \
    "name=$(printf %0255d 0); " command

TEST(every_byte_of_a_name_arrives_as_it_is)
{
    at_home("mkdir in; cd in; " FOR_EACH_NAME("echo $code >\"./$name\""));
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = prepare_job(mode);
        assert_int_equal(stage_in(job, "in"), 0);
        mount_job(job);
        in_job(job,
               "mkdir out; " FOR_EACH_NAME("mkdir \"out/$name\"; cp \"in/$name\" \"out/$name\";"
                                           "ln -s -- \"$name\" \"out/$name/link\""));
        finish(job);
        SR_FREE char *sent = describe(job->view, MODES);
        SR_FREE char *arrived = describe(HOME, MODES);
        expect_same(arrived, sent, "home");
        expect_no_notice(job);
        at_home("rm -r out");
    }
}

TEST(scratch_neither_moves_nor_replaces_another_users_file)
{
    as_root("echo theirs | tee old same input >/dev/null; ln -s old link; chown -h 4343 *");
    struct job *job = prepare_job(SCRATCH);
    assert_int_equal(stage_in(job, "input"), 0);
    in_job(job, "echo job | tee old link >input; echo theirs >same");
    finish(job);
    expect_home("input=theirs, input.sregion-1-node=job, link->old link.sregion-1-node=job, "
                "old=theirs, old.sregion-1-node=job, same=theirs,");
    as_root("test $(find . -uid 4343 | wc -l) = 4");
    expect_notice(job, "\"old\" at home is another user's");
}

TEST(another_users_file_in_a_sticky_directory_holds_nothing_up)
{
    as_root("mkdir -m 1777 drop; echo theirs >drop/f; chown 4343 drop/f");
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir drop; echo job >drop/f");
    finish(job);
    expect_home("drop/ drop/f=theirs, drop/f.sregion-1-node=job,");
}

TEST(pipes_at_home_block_nothing_and_stay)
{
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = start_job(mode);
        watch_appends(job, "all");
        in_job(job, "mkdir d; echo job | tee f d/f >>all");
        at_home("mkfifo f d all");
        finish(job);
        at_home(
            "test -p f -a -p d -a -p all; test $(cat f.* d.*/f all.* | grep -c job) = 3; rm -r *");
    }
}

TEST(a_directory_in_the_place_of_home_loses_nothing)
{
    at_home("mkdir a; echo old | tee f gone >a/f");
    as_root("cp -a . ../other");
    struct job *job = start_job(OVERLAY);
    in_job(job, "echo new >f; rm gone; mv a b");
    as_root("mount --bind ../other " HOME);
    finish(job);
    expect_home("a/ a/f=old, b/ f=old, f.sregion-1-node=new, gone=old,");
}

TEST(a_directory_in_the_place_of_one_further_down_loses_nothing)
{
    at_home("for d in data next same; do mkdir -p $d/in; echo $d | tee $d/gone >$d/in/f; done");
    struct job *job = start_job(OVERLAY);
    in_job(job, "for d in data same; do rm $d/gone; echo job >$d/in/f; done");
    at_home("rm -r data; mv next data; chmod 750 same same/in");
    finish(job);
    expect_home("data/ data/gone=next, data/in/ data/in/f=job, data/in/f.sregion-1-previous=next, "
                "same/ same/in/ same/in/f=job,");
}

TEST(a_link_in_the_place_of_a_deleted_directory_is_not_followed)
{
    at_home("mkdir d kept; echo 1 | tee d/f >kept/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "rm -r d");
    at_home("rm -r d; ln -s kept d");
    finish(job);
    expect_home("d->kept kept/ kept/f=1,");
}

TEST(the_deepest_tree_and_the_longest_path_arrive)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir -p " NEST(256) "; echo 1 >" NEST(256) "f");
    in_job(job, "long=$(printf '%099d/' $(seq 36))$(printf %0100d 0); mkdir -p $long;"
                "for i in $(seq 20); do echo 1 >$long/$(printf %0255d $i); done");
    finish(job);
    at_home("test $(find . -type f | wc -l) = 21");
}

TEST(an_input_that_is_too_deep_is_refused_by_name)
{
    at_home("mkdir -p " NEST(257));
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = prepare_job(mode);
        assert_int_equal(stage_in(job, "d"), -1);
        expect_error(job, HOME "/d\": a directory in it is more than 256 directories deep");
    }
}

#define NEST_10000 \
    "mkdir d; for i in $(seq 10); do mkdir -p t/" NEST(999) "; mv d t/" NEST(999) "; mv t d; done"

TEST(a_tree_far_too_deep_is_refused_under_a_cap_on_memory_and_time)
{
    struct job *in = prepare_job(SCRATCH);
    at_home(NEST_10000);
    cap_memory_and_time(512 << 20, 10);
    assert_int_equal(stage_in(in, "d"), -1);
    expect_error(in, "more than 256 directories deep");
    at_home("rm -r d");
    struct job *out = start_job(SCRATCH);
    in_job(out, NEST_10000);
    assert_int_equal(try_pass(out, true), -1);
    expect_error(out, "more than 256 directories deep");
    lift_caps();
    in_job(out, "rm -r d");
}

TEST(no_glob_passes_over_what_is_too_deep_to_read)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir -p " NEST(300) "; echo 1 | tee top.csv >" NEST(300) "low.csv");
    job->plan.selection = &job->selection;
    assert_int_equal(sr_strv_add(&job->selection, "./top.csv"), 0);
    finish(job);
    assert_int_equal(sr_strv_add(&job->selection, "*.csv"), 0);
    assert_int_equal(try_pass(job, true), -1);
    assert_true(job->totals.is_too_deep);
}

static const struct sr_config config = {.self.name = "node"};

static struct sr_run run_of(struct job *job)
{
    return (struct sr_run){
        .state_dir = job->state,
        .label = job->id,
        .mode = job->plan.is_overlay ? SR_WORKDIR_OVERLAY : SR_WORKDIR_SCRATCH,
        .data_dir = WORLD,
        .destination = HOME,
    };
}

/* As the epilog does, but cutting twice. */
static void finish_in_pieces(struct job *job)
{
    const struct sr_run run = run_of(job);
    assert_int_equal(try_pass(job, true), -1);
    assert_true(job->totals.is_too_deep);
    for (int i = 0; i < 2; i++)
        assert_int_equal(sr_cut_deep_directories(&config, &run, &job->plan, &job->error), 0);
    job->plan.keeps_deleted = sr_may_have_cut_rename(&run);
    finish(job);
    assert_int_equal(sr_send_set_aside(&config, &run, &job->error), 0);
}

TEST(pieces_of_a_deep_tree_fit_together_again)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "for step in d $(printf %0200d 0); do (for i in $(seq 520); do mkdir $step; "
                "cd -P $step; echo $i >f; test $step = d -o $i -lt 60 || break; done) done;"
                "find . -name f | sort | cksum >sum");
    finish_in_pieces(job);
    at_home("deep=sregion-1-node-deep; for n in $(ls $deep | grep -v path | sort -rn); do "
            "mv -T $deep/$n $(cat $deep/$n.path); done; rm -r $deep;"
            "find . -name f | sort | cksum | cmp - sum");
}

TEST(a_directory_renamed_into_the_depth_stays_at_home)
{
    at_home("mkdir data; echo only >data/f");
    struct job *job = start_job(OVERLAY);
    in_job(job, "mkdir -p " NEST(260) "; mv data " NEST(260));
    finish_in_pieces(job);
    at_home("grep -q only data/f");
}

TEST(root_withholds_no_marker_through_a_link)
{
    struct job *job = start_job(SCRATCH);
    const struct sr_run run = run_of(job);
    as_root("mkdir ../roots");
    sr_run_raise_flag(&run, SR_MOUNT_FAILED_FLAG);
    in_job(job, "ln -s " WORLD "/roots .exitcode");
    assert_int_equal(sr_markers_withhold(&config, &run, &job->plan, &job->error), 0);
    in_job(job, "mkdir .exitcode; touch .exitcode/.exitcode");
    assert_int_equal(sr_markers_withhold(&config, &run, &job->plan, &job->error), -1);
    as_root("rmdir ../roots");
}

/* Globs that match nothing make a pass treat old files as unseen, as a swapped directory does. */
TEST(a_file_that_an_overlay_job_made_anew_is_not_added_to_the_old_one)
{
    at_home("echo old | tee anew >longer");
    struct job *job = start_watched_job(OVERLAY);
    sr_strv_add(&job->selection, "typo");
    job->plan.selection = &job->selection;
    in_job(job, "rm anew; echo job >>anew; echo job >>longer");
    finish(job);
    expect_home("anew=job, anew.sregion-1-previous=old, longer=old,job,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(every_byte_of_a_name_arrives_as_it_is),
        WORLD_TEST(scratch_neither_moves_nor_replaces_another_users_file),
        WORLD_TEST(another_users_file_in_a_sticky_directory_holds_nothing_up),
        WORLD_TEST(pipes_at_home_block_nothing_and_stay),
        WORLD_TEST(a_directory_in_the_place_of_home_loses_nothing),
        WORLD_TEST(a_directory_in_the_place_of_one_further_down_loses_nothing),
        WORLD_TEST(a_link_in_the_place_of_a_deleted_directory_is_not_followed),
        WORLD_TEST(the_deepest_tree_and_the_longest_path_arrive),
        WORLD_TEST(an_input_that_is_too_deep_is_refused_by_name),
        WORLD_TEST(a_tree_far_too_deep_is_refused_under_a_cap_on_memory_and_time),
        WORLD_TEST(no_glob_passes_over_what_is_too_deep_to_read),
        WORLD_TEST(pieces_of_a_deep_tree_fit_together_again),
        WORLD_TEST(a_directory_renamed_into_the_depth_stays_at_home),
        WORLD_TEST(root_withholds_no_marker_through_a_link),
        WORLD_TEST(a_file_that_an_overlay_job_made_anew_is_not_added_to_the_old_one),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
