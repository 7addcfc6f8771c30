/* A held run's copy on the OS disk, and its delivery after the scratch disk is wiped. */
#include <sys/mount.h>

#include "node/hold/archive.h"
#include "tests/unit/support/stage_world.h"

#define DISK "/mnt" /* a scratch root cannot be in /tmp */

static struct sr_config config;
static struct sr_error err;

/* Moves the job's layers to a scratch disk of their own, before they are used. */
static struct job *prepare_on_disk(enum mode mode, struct sr_run *run)
{
    struct job *job = prepare_job(mode);
    while (umount2(DISK, MNT_DETACH) == 0) /* an earlier test's */
        continue;
    as_root("mount -t tmpfs -o mode=755 scratch " DISK);
    as_root("mkdir -p " DISK "/sregion/1");
    SR_FREE char *move =
        sr_format("cp -a %s " DISK "/sregion/1/layers; cp -a %s " DISK "/sregion/1/work",
                  job->layers, job->scratch);
    as_root(move);
    strcpy(job->layers, DISK "/sregion/1/layers");
    strcpy(job->upper, DISK "/sregion/1/layers/upper");
    strcpy(job->scratch, DISK "/sregion/1/work");
    if (mode == SCRATCH)
        memcpy(job->view, job->scratch, sizeof(job->view));
    *run = (struct sr_run){.state_dir = strdup(job->state),
                           .label = strdup("1"),
                           .data_dir = strdup(DISK "/sregion/1"),
                           .mode = mode == OVERLAY ? SR_WORKDIR_OVERLAY : SR_WORKDIR_SCRATCH};
    return job;
}

static void deallocate_and_start(struct sr_run *run)
{
    if (sr_archive_create(&config, run, &err) < 0)
        fail_msg("%s", err.text);
    as_root("umount -l " DISK "; mount -t tmpfs -o mode=755 empty " DISK);
    as_root("touch " DISK "/other-inodes-come-first");
    if (sr_find_run_data(&config, run, &err) != SR_DATA_PRESENT)
        fail_msg("%s", err.text);
}

TEST(what_went_home_before_or_came_from_there_is_not_sent_again)
{
    SR_RUN struct sr_run run = {0};
    at_home("echo old >input");
    struct job *job = prepare_on_disk(SCRATCH, &run);
    assert_int_equal(stage_in(job, "input"), 0);
    in_job(job, "echo early >early");
    pass(job);
    in_job(job, "echo late >late");
    deallocate_and_start(&run);
    at_home("rm input early");
    finish(job);
    expect_home("late=late,");
}

TEST(an_overlays_deletions_renames_and_appends_survive)
{
    SR_RUN struct sr_run run = {0};
    at_home("mkdir tree; echo old | tee tree/leaf doomed >log");
    struct job *job = prepare_on_disk(OVERLAY, &run);
    mount_job(job);
    watch_appends(job, "log");
    in_job(job, "echo one >>log");
    pass(job);
    in_job(job, "echo two >>log; rm doomed; mv tree moved; ln -s log link");
    deallocate_and_start(&run);
    at_home("echo other >>log");
    finish(job);
    expect_home("link->log log=old,one,other,two, moved/ moved/leaf=old,");
}

TEST(without_a_copy_only_a_disk_that_is_mounted_and_empty_means_a_loss)
{
    SR_RUN struct sr_run run = {0};
    prepare_on_disk(SCRATCH, &run);
    assert_int_equal(sr_find_run_data(&config, &run, &err), SR_DATA_PRESENT);
    assert_int_equal(umount(DISK), 0);
    assert_int_equal(sr_find_run_data(&config, &run, &err), SR_DATA_AWAITED);
    as_root("mount -t tmpfs empty " DISK);
    assert_int_equal(sr_find_run_data(&config, &run, &err), SR_DATA_LOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(what_went_home_before_or_came_from_there_is_not_sent_again),
        WORLD_TEST(an_overlays_deletions_renames_and_appends_survive),
        WORLD_TEST(without_a_copy_only_a_disk_that_is_mounted_and_empty_means_a_loss),
    };
    enter_namespace();
    if (sr_strv_add(&config.node.scratch_roots, DISK) < 0)
        return EXIT_FAILURE;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
