/* --stage-in from home: where the copies land, what they keep, and what is refused. */
#include "tests/unit/support/stage_world.h"

static struct job *start_with(enum mode mode, const char *paths)
{
    struct job *job = prepare_job(mode);
    if (stage_in(job, paths) < 0)
        fail_msg("%s", job->error.text);
    mount_job(job);
    return job;
}

static void expect_tree(const char *tree, const char *contents)
{
    SR_FREE char *found = describe(tree, CONTENTS);
    assert_string_equal(found, contents);
}

static void expect_refusal(const char *paths, const char *text)
{
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = prepare_job(mode);
        assert_int_equal(stage_in(job, paths), -1);
        expect_error(job, text);
    }
}

TEST(a_missing_input_is_named)
{
    expect_refusal("data/none", "cannot stage in \"data/none\": No such file or directory");
}

TEST(an_input_is_read_only_with_the_users_rights)
{
    as_root("mkdir d; echo secret >d/f; chmod 600 d/f");
    at_home("ln -s d/f link");
    expect_refusal("d", "d/f\": Permission denied");
    expect_refusal("link", "Permission denied");
}

TEST(a_pipe_is_refused_by_name_and_skipped_in_a_directory)
{
    at_home("mkdir d; mkfifo d/pipe");
    expect_refusal("d/pipe", "it is not a file");
    expect_tree(start_with(SCRATCH, "d")->scratch, "d/");
}

TEST(a_named_link_is_followed_and_deeper_ones_are_not)
{
    at_home("mkdir d; echo 1 >f; ln -s f link; ln -s /etc d/etc");
    expect_tree(start_with(SCRATCH, "link,d")->scratch, "d/ d/etc->/etc link=1,");
    expect_tree(start_with(OVERLAY, "link,d")->upper, "d/ d/etc->/etc f=1,");
}

TEST(inputs_from_elsewhere_go_to_the_top_of_scratch)
{
    as_root("mkdir ../ref; echo ref >../ref/f");
    expect_tree(start_with(OVERLAY, WORLD "/ref/f")->scratch, "f=ref,");
    struct job *job = start_with(SCRATCH, "../ref");
    in_job(job, "test -O ref/f");
    finish(job);
    expect_home("");
}

TEST(a_read_only_file_may_be_named_twice)
{
    at_home("mkdir d; echo 1 >d/f; chmod 444 d/f");
    expect_tree(start_with(SCRATCH, "d,d/f")->scratch, "d/ d/f=1,");
    expect_tree(start_with(OVERLAY, "d,d/f")->upper, "d/ d/f=1,");
}

TEST(two_inputs_never_share_a_name)
{
    as_root("mkdir ../ref; echo ref >../ref/f");
    at_home("echo home >f");
    struct job *job = prepare_job(SCRATCH);
    assert_int_equal(stage_in(job, "../ref/f,f"), -1);
    expect_error(job, "its name is taken by another input");
}

TEST(a_link_planted_in_scratch_leads_nowhere)
{
    as_root("mkdir ../theirs; echo theirs >../theirs/f");
    at_home("mkdir d; echo mine | tee f >d/f");
    struct job *job = prepare_job(SCRATCH);
    in_job(job, "ln -s ../theirs d");
    as_root("ln ../theirs/f ../scratch-1/f");
    assert_int_equal(stage_in(job, "d/f"), -1);
    assert_int_equal(stage_in(job, "f"), -1);
    expect_tree(WORLD "/theirs", "f=theirs,");
}

TEST(inputs_go_back_only_if_changed)
{
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        new_world(NULL);
        at_home("mkdir d; echo old | tee d/same d/job d/home >d/both");
        struct job *job = start_with(mode, "d");
        in_job(job, "echo job | tee d/job >d/both");
        at_home("echo home | tee d/home >d/both");
        finish(job);
        expect_home(
            "d/ d/both=home, d/both.sregion-1-node=job, d/home=home, d/job=job, d/same=old,");
        assert_int_equal(job->totals.files, 2);
    }
}

TEST(deleting_an_input_deletes_it_at_home_only_from_an_overlay)
{
    at_home("mkdir d; echo old | tee d/f >f");
    struct job *job = start_with(SCRATCH, "d,f");
    in_job(job, "rm -r d f; mkdir f");
    finish(job);
    expect_home("d/ d/f=old, f=old, f.sregion-1-node/");
    job = start_with(OVERLAY, "d");
    in_job(job, "rm -r d");
    finish(job);
    expect_home("f=old, f.sregion-1-node/");
}

TEST(an_overlay_keeps_owners_so_that_the_job_gains_no_rights)
{
    as_root("mkdir d; echo 1 >d/f; chmod 4755 d/f");
    struct job *job = start_with(OVERLAY, "d");
    in_job(job, "test $(stat -c %u:%a d/f) = 0:755; test ! -w d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_missing_input_is_named),
        WORLD_TEST(an_input_is_read_only_with_the_users_rights),
        WORLD_TEST(a_pipe_is_refused_by_name_and_skipped_in_a_directory),
        WORLD_TEST(a_named_link_is_followed_and_deeper_ones_are_not),
        WORLD_TEST(inputs_from_elsewhere_go_to_the_top_of_scratch),
        WORLD_TEST(a_read_only_file_may_be_named_twice),
        WORLD_TEST(two_inputs_never_share_a_name),
        WORLD_TEST(a_link_planted_in_scratch_leads_nowhere),
        WORLD_TEST(inputs_go_back_only_if_changed),
        WORLD_TEST(deleting_an_input_deletes_it_at_home_only_from_an_overlay),
        WORLD_TEST(an_overlay_keeps_owners_so_that_the_job_gains_no_rights),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
