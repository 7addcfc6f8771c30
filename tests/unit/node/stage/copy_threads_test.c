/* Many files at once through the mount: their order, their identity, and what a kill leaves. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/util/file.h"
#include "node/fs/path.h"
#include "node/stage/copy_threads.h"
#include "node/stage/ledger.h"
#include "tests/unit/support/stage_interrupt.h"

/* Each file gets a later ctime than the one before. */
#define WRITE_IN_ORDER(names)                                    \
    "for f in " names "; do mkdir -p $(dirname $f); echo 1 >$f;" \
    "until [ -z \"$last\" ] || [ $f -nt \"$last\" ]; do echo 1 >$f; done; last=$f; done"
#define AFTER(older, name) "until [ " name " -nt " older " ]; do echo later >" name "; done;"
#define UNTIL(condition) "timeout 40 sh -c 'until " condition "; do sleep 0.01; done'"
#define PARTS "$(find . -name \"*.part\" -size +0 | wc -l)"

static pid_t background_pass;

/* Under a lease, the pass cannot open the file until we close it. */
static int finish_but_for(struct job *job, const char *path)
{
    SR_FREE char *local = sr_path_join(job->plan.tree, path);
    int lease = open(local, O_RDONLY | O_CLOEXEC);
    assert_return_code(fcntl(lease, F_SETSIG, SIGURG), errno);
    assert_return_code(fcntl(lease, F_SETLEASE, F_WRLCK), errno);
    job->plan.is_final = true;
    if ((background_pass = fork()) == 0) {
        close(lease);
        _exit(sr_deliver(&job->plan, &job->totals, &job->error) != 0);
    }
    return lease;
}

static void let_go(int lease)
{
    int status;
    close(lease);
    assert_int_equal(waitpid(background_pass, &status, 0), background_pass);
    assert_int_equal(status, 0);
}

TEST(a_slow_file_holds_up_only_those_that_may_vouch_for_it)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, WRITE_IN_ORDER("a/b/slow a/b/beside a/above other/1 other/2 last/file"));
    int lease = finish_but_for(job, "a/b/slow");
    at_home(UNTIL("[ -e other/2 ] && [ " PARTS " = 3 ]"));
    at_home("test \"$(find . -type f ! -name '*.part' | sort | xargs)\" = './other/1 ./other/2'");
    let_go(lease);
    expect_home("a/ a/above=1, a/b/ a/b/beside=1, a/b/slow=1, last/ last/file=1, other/ other/1=1, "
                "other/2=1,");
}

TEST(markers_keep_their_order_across_directories)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, WRITE_IN_ORDER("a/.exitcode b/.exitcode c/.exitcode"));
    int lease = finish_but_for(job, "a/.exitcode");
    at_home(UNTIL("[ " PARTS " = 2 ]") "; test -z \"$(find . -name .exitcode)\"");
    let_go(lease);
    expect_home("a/ a/.exitcode=1, b/ b/.exitcode=1, c/ c/.exitcode=1,");
}

TEST(directories_that_a_link_makes_one_take_turns)
{
    at_home("mkdir -p runs/1; ln -s runs/1 latest");
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir -p runs/1 latest; echo first >runs/1/f;" AFTER("runs/1/f", "latest/f")
                    AFTER("latest/f", "z"));
    int lease = finish_but_for(job, "runs/1/f");
    at_home(UNTIL("[ " PARTS " = 2 ]") "; test ! -e latest/f");
    let_go(lease);
    expect_home("latest->runs/1 runs/ runs/1/ runs/1/f=first, runs/1/f.sregion-1-node=later, "
                "z=later,");
}

TEST(a_directory_and_its_second_name_take_turns)
{
    struct job *job = start_job(OVERLAY);
    in_job(job, "mkdir -p d/in");
    at_home("echo home >d");
    pass(job);
    in_job(job, "echo first >d/in/f;" AFTER("d/in/f", "d.sregion-1-node/in/f")
                    AFTER("d.sregion-1-node/in/f", "z"));
    int lease = finish_but_for(job, "d/in/f");
    at_home(UNTIL("[ " PARTS " = 2 ]") "; test ! -e d.sregion-1-node/in/f");
    let_go(lease);
    expect_home("d=home, d.sregion-1-node/ d.sregion-1-node/in/ d.sregion-1-node/in/f=first, "
                "d.sregion-1-node/in/f.sregion-1-node=later, z=later,");
}

/* A look before its turn would see a file that another copy thread is about to replace. */
TEST(an_equal_file_at_home_counts_only_once_the_older_ones_have_gone)
{
    struct job *job = start_job(OVERLAY);
    in_job(job, "echo first >f");
    at_home("echo home >f");
    pass(job);
    in_job(job, "echo second >f;" AFTER("f", "y") ": >>f.sregion-1-node;" AFTER("y", "z"));
    int lease = finish_but_for(job, "f");
    at_home(UNTIL("[ " PARTS " = 2 ]"));
    let_go(lease);
    expect_home("f=home, f.sregion-1-node=second, f.sregion-1-node.sregion-1-node=first, y=later, "
                "z=later,");
}

TEST(large_files_are_replaced_with_room_for_one)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "for f in a b c; do head -c 65M /dev/zero >$f; done");
    pass(job);
    assert_return_code(mount(NULL, HOME, NULL, MS_REMOUNT, "size=261m"), errno);
    in_job(job, "for f in a b c; do yes | head -c 65M >$f; done");
    finish(job);
    at_home("test \"$(head -qn1 a b c | xargs)\" = 'y y y'");
}

static int check_identity(size_t index, void *context, struct sr_error *err)
{
    (void)context;
    sr_act_as_user(index % 2);
    sched_yield();
    bool is_right = geteuid() == (index % 2 ? USER : 0) && getegid() == geteuid();
    sr_act_as_user(true);
    return is_right ? 0 : sr_fail(err, "another lane has changed our identity");
}

TEST(each_thread_has_an_identity_of_its_own)
{
    struct sr_error err;
    SR_AS_USER;
    assert_int_equal(sr_copy_threads_run(5000, SR_MAX_COPY_THREADS, check_identity, NULL, &err), 0);
    assert_int_equal(geteuid(), USER);
}

TEST(all_threads_work_with_the_users_rights)
{
    struct job *job = start_job(SCRATCH);
    as_root("mkdir closed");
    in_job(job, "for d in closed $(seq 20); do mkdir $d; seq 20 | split -l1 - $d/; done");
    assert_int_equal(try_pass(job, true), -1);
    expect_error(job, "Permission denied (and 19 more)");
    at_home("test \"$(find . ! -user 4242)\" = ./closed; test $(find . -type f | wc -l) = 400");
}

static struct job *start_crowd(void)
{
    new_world(NULL);
    at_home("mkdir d; echo old | tee d/aa >d/ab");
    struct job *job = start_job(OVERLAY);
    in_job(job, "seq 16 | split -l1 - d/; chmod 755 d/ac; chmod 400 d/ad; echo 0 >d/.exitcode");
    return job;
}

static void interrupt_crowd_at_each_point(struct interruption how, enum detail detail)
{
    finish(start_crowd());
    SR_FREE char *undisturbed = describe(HOME, detail);
    for (enum ending ending = KILLED; ending != NOT_REACHED;) {
        struct job *job = start_crowd();
        how.point++;
        ending = interrupt_pass(job, how);
        at_home("test ! -e d/.exitcode || test $(ls d | wc -l) = 16");
        finish(job);
        SR_FREE char *found = describe(HOME, detail);
        expect_same(found, undisturbed, "the result differs from an undisturbed pass's");
        expect_no_notice(job);
    }
    assert_true(how.point > 100);
}

TEST(a_crowded_directory_survives_a_kill)
{
    interrupt_crowd_at_each_point((struct interruption){.is_final = true, .like_nfs = true}, MODES);
}

TEST(a_crowded_directory_survives_an_error)
{
    interrupt_crowd_at_each_point((struct interruption){.is_final = true, .error = EIO}, CONTENTS);
}

TEST(files_from_a_temp_dir_take_their_directorys_group)
{
    as_root("mkdir -m 2777 d; chgrp 4343 d");
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir d; seq 32 | split -l1 - d/");
    const struct interruption kill = {.is_final = true, .only_call = SYS_fsync, .point = 1};
    assert_int_equal(interrupt_pass(job, kill), KILLED);
    at_home("test -d d/.sregion-1-node.4.parts");
    finish(job);
    at_home("test $(ls -A d | wc -l) = 32; test -z \"$(find d ! -group 4343)\"");
}

TEST(a_temporary_file_from_before_threads_is_removed)
{
    static const char record[] = "r 0 0 0 0 0 0 0 0 0 0 0 0 0 0\0/placing/gone\0gone";
    struct job *job = start_job(SCRATCH);
    SR_FREE char *path = sr_format("%s/files.ledger", job->state);
    SR_CLOSE int ledger = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_return_code(sr_write_all(ledger, record, sizeof(record)), errno);
    at_home("echo half >.sregion-1-node.part");
    finish(job);
    expect_home("");
}

TEST(nothing_is_written_through_a_temporary_name_that_is_taken)
{
    const char *const takers[] = {"ln kept", "ln -s kept", "ln empty", "cp kept", "mkfifo"};
    for (size_t i = 0; i < SR_COUNT(takers); i++) {
        SR_FREE char *take = sr_format("cd d; %s .sregion-1-node.part", takers[i]);
        new_world(NULL);
        struct job *job = start_job(SCRATCH);
        in_job(job, "mkdir d; echo long and old >d/kept; : >d/empty");
        pass(job);
        at_home(take);
        in_job(job, "echo new >d/new");
        finish(job);
        expect_home("d/ d/empty= d/kept=long and old, d/new=new,");
    }
}

TEST(a_ledger_keeps_one_entry_for_each_file)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "seq 200 | split -l1");
    finish(job);
    SR_LEDGER struct sr_ledger *ledger =
        sr_ledger_open(job->state, SR_FILES_LEDGER, false, &job->error);
    assert_int_equal(sr_ledger_count(ledger), 1 + 200);
}

TEST(a_wide_tree_is_staged_in_whole)
{
    at_home(
        "for d in $(seq 20); do mkdir -p t/$d/in; seq 9 | split -l1 - t/$d/in/; ln -s in t/$d/l;"
        "chmod 750 t/$d; done");
    SR_FREE char *at_source = describe(HOME, TIMES);
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = prepare_job(mode);
        assert_int_equal(stage_in(job, "t"), 0);
        SR_FREE char *copy = describe(job->plan.tree, TIMES);
        expect_same(copy, at_source, "the copy differs");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_slow_file_holds_up_only_those_that_may_vouch_for_it),
        WORLD_TEST(markers_keep_their_order_across_directories),
        WORLD_TEST(directories_that_a_link_makes_one_take_turns),
        WORLD_TEST(a_directory_and_its_second_name_take_turns),
        WORLD_TEST(an_equal_file_at_home_counts_only_once_the_older_ones_have_gone),
        WORLD_TEST(large_files_are_replaced_with_room_for_one),
        WORLD_TEST(each_thread_has_an_identity_of_its_own),
        WORLD_TEST(all_threads_work_with_the_users_rights),
        WORLD_TEST(a_crowded_directory_survives_a_kill),
        WORLD_TEST(a_crowded_directory_survives_an_error),
        WORLD_TEST(files_from_a_temp_dir_take_their_directorys_group),
        WORLD_TEST(a_temporary_file_from_before_threads_is_removed),
        WORLD_TEST(nothing_is_written_through_a_temporary_name_that_is_taken),
        WORLD_TEST(a_ledger_keeps_one_entry_for_each_file),
        WORLD_TEST(a_wide_tree_is_staged_in_whole),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
