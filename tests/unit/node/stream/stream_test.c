/* What only the stream route can meet: a cut, a receiver that is left behind, and bad messages. */
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/util/file.h"
#include "node/stage/ledger.h"
#include "node/stream/bypass.h"
#include "node/stream/content.h"
#include "node/stream/manifest.h"
#include "tests/unit/support/stage_world.h"

struct cut {
    int direction; /* 0 towards home, 1 back */
    ssize_t after_bytes;
    bool is_silent; /* the receiver does not hear of it, as long as `linger` is open */
    const char *linger;
    const char *at_word; /* it cuts sooner, before the block that has this */
};

static int wait_plainly(void *unused, int fd, short events)
{
    (void)unused;
    return poll(&(struct pollfd){fd, events, 0}, 1, -1);
}

static int start_receiver(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        abort();
    if (fork() == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        exec_receiver(NULL);
        abort();
    }
    close(ends[1]);
    return ends[0];
}

/* Stands where ssh would. */
static void relay_until_cut(const void *context)
{
    struct cut cut = *(const struct cut *)context;
    struct pollfd ends[] = {{STDIN_FILENO, POLLIN, 0}, {start_receiver(), POLLIN, 0}};
    char block[4096];
    while (cut.after_bytes > 0 && poll(ends, 2, -1) > 0) {
        int from = ends[0].revents ? 0 : 1;
        ssize_t most = from == cut.direction ? cut.after_bytes : (ssize_t)sizeof(block);
        ssize_t got = read(ends[from].fd, block, MIN(most, (ssize_t)sizeof(block)));
        if (got > 0 && cut.at_word && memmem(block, got, cut.at_word, strlen(cut.at_word)))
            break;
        if (got <= 0 || sr_write_all(ends[!from].fd, block, got) < 0)
            _exit(0);
        cut.after_bytes -= from == cut.direction ? got : 0;
    }
    if (cut.is_silent && fork() == 0) {
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        _exit(open(cut.linger, O_RDONLY) < 0);
    }
    /* Else a receiver that has not yet made its journal would do so in the next test's home. */
    if (!cut.is_silent && shutdown(ends[1].fd, SHUT_RDWR) == 0)
        wait(NULL);
    _exit(0);
}

static struct job *stream_job(enum mode mode)
{
    struct job *job = start_job(mode);
    job->route.exec = exec_receiver;
    return job;
}

static struct job *job_with_everything(void)
{
    at_home("mkdir a; echo old | tee a/f both gone >all");
    struct job *job = stream_job(OVERLAY);
    watch_appends(job, "all");
    in_job(job, "mv a b; rm gone; echo job | tee both new .exitcode >>all; ln -s new link");
    at_home("echo home >both");
    return job;
}

static void expect_everything(const struct job *job)
{
    expect_home(".exitcode=job, all=old,job, b/ b/f=old, both=home, both.sregion-1-node=job, "
                "link->new new=job,");
    expect_notice(job, "\"both\" changed at home");
}

TEST(a_cut_anywhere_is_finished_through_the_mount)
{
    for (int direction = 0; direction <= 1; direction++) {
        int cuts = 0;
        for (bool was_cut = true; was_cut; cuts++) {
            const struct cut cut = {direction, .after_bytes = 1 + cuts * 61};
            new_world(NULL);
            struct job *job = job_with_everything();
            job->route = (struct sr_route){relay_until_cut, .context = &cut};
            job->may_fall_back = true;
            finish(job);
            expect_everything(job);
            was_cut = job->route.has_failed;
        }
        assert_true(cuts > 20);
    }
}

TEST(a_receiver_that_hears_of_no_cut_gives_way)
{
    const struct cut cut = {.after_bytes = 1 << 20, .is_silent = true, .linger = WORLD "/linger"};
    assert_return_code(mkfifo(cut.linger, 0644), errno);
    struct job *job = stream_job(SCRATCH);
    in_job(job, "echo first >a; seq 3000000 >large; for i in 1 2 3 4 5 6; do : >n$i; done");
    job->route = (struct sr_route){relay_until_cut, .context = &cut};
    job->may_fall_back = true;
    finish(job);
    close(open(cut.linger, O_WRONLY));
    assert_true(job->route.has_failed);
    at_home("test \"$(ls -A | xargs)\" = 'a large n1 n2 n3 n4 n5 n6'; seq 3000000 | cmp - large");
    expect_no_notice(job);
}

TEST(a_large_file_among_small_ones_arrives_whole)
{
    at_home("echo old >large");
    struct job *job = stream_job(OVERLAY);
    in_job(job, "seq 3000000 >large; chmod 640 large; for i in 1 2 3 4 5 6; do : >n$i; done");
    SR_FREE char *made = describe(job->view, TIMES);
    finish(job);
    SR_FREE char *found = describe(HOME, TIMES);
    expect_same(found, made, "home differs from the job's view");
}

/* Over SR_BYPASS_SIZE, and among enough small files for the stream to be chosen. */
#define HUGE "seq 4500000"
#define SMALL_ONES "for i in $(seq 30); do : >n$i; done"

TEST(huge_files_bypass_the_stream)
{
    const struct cut cut = {.after_bytes = 1 << 20};
    at_home("echo old >replaced");
    struct job *job = start_job(OVERLAY);
    job->route = (struct sr_route){relay_until_cut, .context = &cut};
    in_job(job, "mkdir -p a/b; " HUGE " | tee replaced a/b/new >a/b/sparse; chmod 400 a/b/new;"
                "truncate -s +9M a/b/sparse; " SMALL_ONES);
    SR_FREE char *made = describe(job->view, TIMES);
    finish(job);
    SR_FREE char *found = describe(HOME, TIMES);
    expect_same(found, made, "home differs from the job's view");
    at_home(HUGE
            " | cmp - a/b/new; cmp replaced a/b/new; test $(du -m a/b/sparse | cut -f1) -lt 40");
}

TEST(a_cut_after_a_bypass_leaves_no_spool)
{
    struct job *job = stream_job(SCRATCH);
    in_job(job, HUGE " >huge; " SMALL_ONES);
    const struct cut cut = {.after_bytes = SSIZE_MAX, .at_word = "filled"};
    job->route = (struct sr_route){relay_until_cut, .context = &cut};
    job->may_fall_back = true;
    finish(job);
    assert_true(job->route.has_failed);
    at_home("test $(ls -A | wc -l) = 31; " HUGE " | cmp - huge");
    expect_no_notice(job);
}

/* As where the node's mount shows another file under the name than the receiver has made. */
TEST(a_bypass_writes_only_to_the_receivers_own_file)
{
    int ends[2], status, failure = 0;
    at_home("echo bytes >local; : >other; : >spool");
    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), errno);
    pid_t node = fork();
    SR_CLOSE int end = ends[node == 0];
    close(ends[node != 0]);
    SR_WIRE struct sr_wire *wire = sr_wire_open(end, end, wait_plainly, NULL);
    if (node == 0)
        _exit(sr_bypass_send(wire, HOME, open(HOME "/local", O_RDONLY), 6) < 0 ||
              sr_wire_say(wire, "whole", NULL) < 0 || sr_wire_flush(wire) < 0);
    SR_CLOSE int spool = open(HOME "/spool", O_RDWR);
    assert_string_equal(sr_bypass_receive(wire, spool, "other", 6, &failure)->verb, "whole");
    assert_true(waitpid(node, &status, 0) == node && status == 0 && failure == 0);
    at_home("cmp local spool; test ! -s other");
}

TEST(the_routes_know_each_others_files)
{
    struct job *job = stream_job(SCRATCH);
    for (int turn = 0; turn < 4; turn++) {
        job->route.exec = turn % 2 ? NULL : exec_receiver;
        in_job(job, "echo more >>state");
        pass(job);
    }
    expect_home("state=more,more,more,more,");
    expect_no_notice(job);
}

TEST(stage_in_survives_a_cut_anywhere)
{
    int cuts = 0;
    for (bool was_cut = true; was_cut; cuts++) {
        const struct cut cut = {1, .after_bytes = 1 + cuts * 97};
        new_world(NULL);
        at_home("mkdir -p in/deep more; echo 1 | tee in/f more/f >in/deep/f; ln -s f in/link;"
                "chmod 750 in/deep; chmod 444 in/deep/f");
        struct job *job = prepare_job(cuts % 2 ? OVERLAY : SCRATCH);
        job->route = (struct sr_route){relay_until_cut, .context = &cut};
        job->may_fall_back = true;
        assert_int_equal(stage_in(job, "in,more"), 0);
        was_cut = job->route.has_failed;
        SR_FREE char *staged = describe(job->plan.tree, TIMES);
        SR_FREE char *source = describe(HOME, TIMES);
        expect_same(staged, source, "the copy differs");
    }
    assert_true(cuts > 10);
}

TEST(stage_in_leaves_a_large_file_to_the_mount)
{
    const struct cut cut = {1, .after_bytes = 1 << 16};
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        new_world(NULL);
        at_home(
            "mkdir -p in/a/b in/c; seq 700000 | tee in/large in/a/b/large >in/a/b/too;"
            "echo small | tee in/small >in/c/small; chmod 750 in/a; touch -d 2001-01-01 in/a/b");
        struct job *job = prepare_job(mode);
        job->route = (struct sr_route){relay_until_cut, .context = &cut};
        assert_int_equal(stage_in(job, "in"), 0);
        assert_false(job->route.has_failed);
        SR_FREE char *staged = describe(job->plan.tree, TIMES);
        SR_FREE char *source = describe(HOME, TIMES);
        expect_same(staged, source, "the copy differs");
        if (mode == SCRATCH)
            in_job(job, "diff -r in " HOME "/in");
    }
}

static void answer_fetch_with(const void *name)
{
    const struct stat directory = {.st_mode = S_IFDIR | 0755, .st_uid = USER, .st_gid = USER};
    const struct stat roots = {.st_mode = S_IFREG | 0644};
    struct sr_wire *wire = sr_wire_open(STDIN_FILENO, STDOUT_FILENO, wait_plainly, NULL);
    sr_wire_say(wire, "ready", NULL);
    sr_wire_send_texts(wire, sr_status_message("entry", &directory), (const char *[]){".", NULL});
    if (name) {
        sr_wire_send_texts(wire, sr_status_message("entry", &roots), (const char *[]){name, NULL});
        sr_wire_say(wire, "whole", NULL);
    }
    sr_wire_say(wire, "done", NULL);
    while (*sr_wire_receive(wire)->verb)
        continue;
    _exit(0);
}

TEST(stage_in_takes_no_wrong_name_or_owner)
{
    at_home("mkdir in; echo 1 >in/f");
    for (enum mode mode = SCRATCH; mode <= OVERLAY; mode++) {
        struct job *job = prepare_job(mode);
        job->route = (struct sr_route){answer_fetch_with, .context = mode ? "roots" : "../out"};
        job->may_fall_back = true;
        assert_int_equal(stage_in(job, "in"), 0);
        SR_FREE char *staged = describe(job->plan.tree, CONTENTS);
        assert_string_equal(staged, "in/ in/f=1,");
    }
}

TEST(the_stream_gives_an_overlay_no_directory_of_anothers)
{
    as_root("mkdir roots; echo 1 >roots/f");
    struct job *job = prepare_job(OVERLAY);
    job->route = (struct sr_route){.exec = answer_fetch_with};
    assert_int_equal(stage_in(job, "roots"), 0);
    mount_job(job);
    in_job(job, "test ! -w roots");
}

static void fail_to_log_in(const void *unused)
{
    (void)unused;
    dprintf(STDERR_FILENO, "Host key verification failed.\r\n");
    _exit(255);
}

static void greet_first(const void *unused)
{
    dprintf(STDOUT_FILENO, "Welcome to the cluster\n");
    exec_receiver(unused);
}

static void expect_fallback(void (*exec)(const void *), const char *reason)
{
    new_world(NULL);
    struct job *job = job_with_everything();
    job->route.exec = exec;
    job->may_fall_back = true;
    finish(job);
    assert_true(job->route.has_failed);
    assert_non_null(strstr(job->route.failure.text, reason));
    at_home("test -e .exitcode -a -e b/f");
}

TEST(a_failed_login_is_explained)
{
    expect_fallback(fail_to_log_in, "Host key verification failed.");
    expect_fallback(greet_first, "does the login shell print?");
}

/* Plays a node that sends this hello, and a list with this name. */
static void expect_refusal(int version, ino_t inode_offset, const char *name, const char *reason)
{
    struct stat home;
    struct sr_route route = {.exec = exec_receiver};
    SR_LINK struct sr_link link = SR_NO_LINK;
    assert_return_code(stat(HOME, &home), errno);
    assert_return_code(sr_link_start(&link, &route), errno);
    const struct sr_message hello = {
        "sregion", .numbers = {version, USER, (int64_t)(home.st_ino + inode_offset), USER}};
    sr_wire_send_texts(link.wire, hello, (const char *[]){"deliver", HOME, NULL});
    sr_wire_send_texts(link.wire, (struct sr_message){.verb = "plan"},
                       (const char *[]){"1", "node", "journal", NULL});
    sr_wire_say(link.wire, "whole", NULL);
    sr_wire_say(link.wire, "whole", NULL);
    sr_wire_send_texts(link.wire, sr_status_message("change", &home), (const char *[]){".", NULL});
    sr_wire_send_texts(link.wire, sr_status_message("change", &home), (const char *[]){name, NULL});
    sr_wire_say(link.wire, "whole", NULL);
    assert_int_equal(sr_link_is_ready(&link), reason == NULL);
    if (!reason)
        return;
    sr_link_blame(&link, &route);
    if (!strstr(route.failure.text, reason))
        fail_msg("%s", route.failure.text);
    expect_home("");
}

TEST(the_receiver_refuses_what_it_cannot_trust)
{
    static const char *const names[] = {"..", "../out", "/tmp/world/out", "a/b", "", "."};
    expect_refusal(SR_STREAM_VERSION + 1, 0, "good", "install the same sregion on both");
    expect_refusal(SR_STREAM_VERSION, 1, "good", "is not the directory that the node sees");
    for (size_t i = 0; i < SR_COUNT(names); i++)
        expect_refusal(SR_STREAM_VERSION, 0, names[i], "not inside the directory");
    expect_refusal(SR_STREAM_VERSION, 0, "good", NULL);
}

static bool is_absorbed(const char *path, const char *home_path)
{
    struct sr_error err;
    SR_FCLOSE FILE *records = tmpfile();
    fprintf(records, "f 0 0 0 0 0 0 0 0 0 0 0 0 0 0%c%s%c%s%c", 0, path, 0, home_path, 0);
    rewind(records);
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(WORLD, "test", true, &err);
    return sr_ledger_absorb(ledger, records, &err) == 0;
}

TEST(the_node_takes_no_record_that_leads_outside)
{
    assert_true(is_absorbed("a/b", "c"));
    assert_false(is_absorbed("a/../../b", ""));
    assert_false(is_absorbed("/a", ""));
    assert_false(is_absorbed("a", "../b"));
}

TEST(bytes_outside_their_file_break_the_wire)
{
    int ends[2], failure = 0;
    assert_return_code(pipe(ends), errno);
    SR_CLOSE int in = ends[0];
    SR_CLOSE int out = ends[1];
    SR_WIRE struct sr_wire *wire = sr_wire_open(in, out, wait_plainly, NULL);
    sr_wire_send(wire, &(struct sr_message){"data", {8}, "abc", 3});
    sr_wire_say(wire, "whole", NULL);
    assert_string_equal(sr_content_receive(wire, -1, 10, &failure)->verb, "");
}

static int never_wait(void *unused, int fd, short events)
{
    (void)unused;
    fail_msg("descriptor %d waits for events %d", fd, events);
    return -1;
}

TEST(a_header_that_announces_too_much_is_refused_unread)
{
    static const struct {
        unsigned mode, links, size, name_size;
    } headers[] = {{S_IFREG, 1, 0, 1 << 30}, {S_IFLNK, 1, 1 << 20, 3}, {S_IFREG, 2, 0, 3}};
    for (size_t i = 0; i < sizeof(headers) / sizeof(*headers); i++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        SR_CLOSE int in = ends[0], out = ends[1];
        SR_WIRE struct sr_wire *wire = sr_wire_open(in, out, never_wait, NULL);
        sr_wire_say(wire, "first", "odd");
        sr_wire_flush(wire);
        dprintf(out, "070701%08x%08x%016x%08x%08x%08x%032x%08x%08xgo%c%c%c%c", 0, headers[i].mode,
                0, headers[i].links, 0, headers[i].size, 0, headers[i].name_size, 0, 0, 0, 0, 0);
        assert_string_equal(sr_wire_receive(wire)->verb, "first");
        assert_string_equal(sr_wire_receive(wire)->verb, "");
        assert_non_null(strstr(sr_wire_problem(wire), "is not sregion's stream"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_cut_anywhere_is_finished_through_the_mount),
        WORLD_TEST(a_receiver_that_hears_of_no_cut_gives_way),
        WORLD_TEST(a_large_file_among_small_ones_arrives_whole),
        WORLD_TEST(huge_files_bypass_the_stream),
        WORLD_TEST(a_cut_after_a_bypass_leaves_no_spool),
        WORLD_TEST(a_bypass_writes_only_to_the_receivers_own_file),
        WORLD_TEST(the_routes_know_each_others_files),
        WORLD_TEST(stage_in_survives_a_cut_anywhere),
        WORLD_TEST(stage_in_leaves_a_large_file_to_the_mount),
        WORLD_TEST(stage_in_takes_no_wrong_name_or_owner),
        WORLD_TEST(the_stream_gives_an_overlay_no_directory_of_anothers),
        WORLD_TEST(a_failed_login_is_explained),
        WORLD_TEST(the_receiver_refuses_what_it_cannot_trust),
        WORLD_TEST(the_node_takes_no_record_that_leads_outside),
        WORLD_TEST(bytes_outside_their_file_break_the_wire),
        WORLD_TEST(a_header_that_announces_too_much_is_refused_unread),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
