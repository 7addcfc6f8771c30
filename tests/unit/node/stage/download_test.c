/* Copies from a share, which here is a plain directory. */
#include <fcntl.h>
#include <poll.h>
#include <sys/fanotify.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "node/stage/download.h"
#include "tests/unit/support/stage_world.h"

#define SHARE WORLD "/share"

static void in_share(const char *script)
{
    SR_FREE char *whole = sr_format("umask 022; mkdir -p " SHARE "; cd " SHARE "; %s", script);
    as_root(whole);
}

static int download(struct job *job, const char *paths, int64_t reserve)
{
    SR_STRV struct sr_strv sources = {0};
    sr_strv_split(&sources, paths, ',');
    const struct sr_download_plan plan = {&sources, job->scratch, reserve, job->state,
                                          .sends_scratch_home = true};
    return sr_download(&plan, &job->error);
}

static void expect_refusal(const char *paths, const char *text)
{
    struct job *job = start_job(SCRATCH);
    assert_int_equal(download(job, paths, 0), -1);
    expect_error(job, text);
}

TEST(a_tree_arrives_whole_and_only_changes_go_home)
{
    in_share("mkdir -p set/a/empty; : >set/nothing; ln -s a/1 set/link;"
             "for i in $(seq 200); do echo $i >set/a/$i; done; chmod 755 set/a/7; echo x >one");
    struct job *job = start_job(SCRATCH);
    assert_int_equal(download(job, SHARE "/set," SHARE "/one", 0), 0);
    SR_FREE char *copy = describe(job->scratch, TIMES);
    SR_FREE char *original = describe(SHARE, TIMES);
    expect_same(copy, original, "the copy");
    in_job(job, "echo y >>one");
    finish(job);
    expect_home("one=x,y,");
}

TEST(a_file_of_several_pieces_arrives_in_order)
{
    in_share("seq 9000000 >large");
    struct job *job = start_job(SCRATCH);
    assert_int_equal(download(job, SHARE "/large", 0), 0);
    in_job(job, "cmp large " SHARE "/large");
}

/* The kernel holds each open until it is answered, or the watch ends. None is answered here. */
TEST(sixteen_files_are_asked_for_at_once)
{
    int status, waiting = 0;
    in_share("mkdir set; seq 40 | split --lines=1 - set/");
    struct job *job = start_job(SCRATCH);
    SR_CLOSE int watch = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY);
    assert_return_code(fanotify_mark(watch, FAN_MARK_ADD, FAN_OPEN_PERM | FAN_EVENT_ON_CHILD,
                                     AT_FDCWD, SHARE "/set"),
                       errno);
    pid_t child = fork();
    if (child == 0) {
        close(watch);
        _exit(download(job, SHARE "/set", 0) < 0);
    }
    struct fanotify_event_metadata event;
    while (waiting < 16 && poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, 60000) > 0 &&
           read(watch, &event, sizeof(event)) > 0) {
        close(event.fd);
        waiting++;
    }
    sr_closep(&watch);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(waiting, 16);
}

TEST(nothing_is_written_unless_it_fits_beside_the_reserve)
{
    struct statvfs disk;
    in_share("mkdir set; echo 1 >set/small; head -c 8M /dev/zero >set/large");
    struct job *job = start_job(SCRATCH);
    assert_int_equal(statvfs(job->scratch, &disk), 0);
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    assert_int_equal(download(job, SHARE "/set", free_bytes - (7 << 20)), -1);
    expect_error(job, "--stage-in needs 9M, but the local disk has room for ");
    in_job(job, "test -z \"$(ls -A)\"");
    assert_int_equal(download(job, SHARE "/set", free_bytes - (10 << 20)), 0);
}

TEST(a_share_is_read_only_with_the_users_rights)
{
    in_share("mkdir set; echo secret >set/f; chmod 600 set/f; ln -s set/f link");
    expect_refusal(SHARE "/set", "set/f\": Permission denied");
    expect_refusal(SHARE "/link", "link\": Permission denied");
}

TEST(what_cannot_be_copied_is_named)
{
    in_share("mkdir a b; touch a/f b/f; mkfifo pipe");
    expect_refusal(SHARE "/none", "none\": No such file or directory");
    expect_refusal(SHARE "/pipe", "pipe\": it is not a file");
    expect_refusal(SHARE "/a/f," SHARE "/b/f", "b/f\": its name is taken by another input");
}

/* The files in /sys claim a page each, and end sooner. */
TEST(a_file_that_ends_early_is_not_taken_for_whole)
{
    expect_refusal("/sys/devices/system/cpu/online", "it changed during the copy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_tree_arrives_whole_and_only_changes_go_home),
        WORLD_TEST(a_file_of_several_pieces_arrives_in_order),
        WORLD_TEST(sixteen_files_are_asked_for_at_once),
        WORLD_TEST(nothing_is_written_unless_it_fits_beside_the_reserve),
        WORLD_TEST(a_share_is_read_only_with_the_users_rights),
        WORLD_TEST(what_cannot_be_copied_is_named),
        WORLD_TEST(a_file_that_ends_early_is_not_taken_for_whole),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
