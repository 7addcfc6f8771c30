/* Builds the staging tests' home and jobs, runs shell commands in them as the user, and runs
 * passes by either route. */
#include "tests/unit/support/stage_world.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/hash.h"
#include "node/fs/overlayfs.h"
#include "node/fs/path.h"
#include "node/stage/ledger.h"
#include "node/stream/fetch.h"
#include "node/workdir/append_watch.h"

enum { SKIPPED = 77, MAX_JOBS = 16, FILE_LIMIT = 64 << 20 };

static struct job jobs[MAX_JOBS];
static size_t job_count;

/* Tests run in the build directory, which may be closed to the user, or lie under /tmp. */
static void cover_tmp(void)
{
    struct sr_error err;
    size_t length;
    SR_FREE char *program = sr_file_read("node/sregion-receive", FILE_LIMIT, &length, &err);
    assert_non_null(program);
    assert_return_code(mount("tmpfs", "/tmp", "tmpfs", 0, "mode=755"), errno);
    assert_return_code(sr_file_replace(RECEIVER, program, length, 0755, &err), errno);
}

void enter_namespace(void)
{
    struct sr_error err;
    if (geteuid() != 0 || unshare(CLONE_NEWNS) < 0) {
        puts("these tests need root, with the right to mount");
        exit(SKIPPED);
    }
    umask(022);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0) {
        perror("cannot make / private; a chroot must be a mount point (mount --bind DIR DIR)");
        exit(EXIT_FAILURE);
    }
    cover_tmp();
    assert_return_code(mkdir(WORLD, 0755), errno);
    assert_return_code(sr_user_select(&(struct sr_user){.uid = USER, .gid = USER}, &err), errno);
}

int end_world(void **unused)
{
    (void)unused;
    sr_act_as_user(false);
    for (; job_count > 0; job_count--) {
        struct job *job = &jobs[job_count - 1];
        if (job->watcher > 0 && kill(job->watcher, SIGKILL) == 0)
            waitpid(job->watcher, NULL, 0);
        close(job->plan.notices);
        sr_strv_clear(&job->selection);
        sr_strv_clear(&job->markers);
        sr_strv_clear(&job->logs);
    }
    return umount2(WORLD, MNT_DETACH) == 0 || errno == EINVAL ? 0 : -1;
}

int new_world(void **unused)
{
    assert_return_code(end_world(unused), errno);
    assert_return_code(mount("tmpfs", WORLD, "tmpfs", 0, "mode=755"), errno);
    assert_return_code(mkdir(HOME, 0700), errno);
    assert_return_code(mount("tmpfs", HOME, "tmpfs", 0, "mode=700"), errno);
    assert_return_code(chown(HOME, USER, USER), errno);
    return 0;
}

/* A time after every ctime so far, and before every later one. */
static int64_t dividing_time(void)
{
    struct timespec now, tick;
    clock_gettime(CLOCK_REALTIME, &now);
    while (clock_gettime(CLOCK_REALTIME_COARSE, &tick) == 0 &&
           sr_nanoseconds(tick) <= sr_nanoseconds(now))
        sr_sleep_ms(1);
    return sr_nanoseconds(tick);
}

static void make_part(const struct job *job, char path[64], const char *part, uid_t owner)
{
    snprintf(path, 64, WORLD "/%s-%s", part, job->id);
    assert_return_code(mkdir(path, 0700), errno);
    assert_return_code(chown(path, owner, owner), errno);
}

void exec_receiver(const void *unused)
{
    (void)unused;
    execl(RECEIVER, RECEIVER, NULL);
}

struct job *prepare_job(enum mode mode)
{
    struct stat home;
    assert_true(job_count < MAX_JOBS);
    struct job *job = &jobs[job_count++];
    *job = (struct job){.route.exec =
                            sr_equal(getenv("STAGE_ROUTE"), "stream") ? exec_receiver : NULL};
    snprintf(job->id, sizeof(job->id), "%d", (int)job_count);
    snprintf(job->upper, sizeof(job->upper), WORLD "/layers-%d/upper", (int)job_count);
    make_part(job, job->state, "state", 0);
    make_part(job, job->layers, "layers", 0);
    make_part(job, job->scratch, "scratch", USER);
    if (mode == OVERLAY)
        make_part(job, job->view, "view", USER);
    else
        memcpy(job->view, job->scratch, sizeof(job->view));
    assert_return_code(sr_overlayfs_make_layers(job->layers, &job->error), errno);
    assert_return_code(sr_strv_add(&job->markers, ".exitcode"), errno);
    assert_return_code(stat(HOME, &home), errno);
    job->plan = (struct sr_delivery_plan){
        .tree = mode == OVERLAY ? job->upper : job->scratch,
        .destination = HOME,
        .state_dir = job->state,
        .is_overlay = mode == OVERLAY,
        .started = dividing_time(),
        .destination_mode = home.st_mode & ALLPERMS,
        .destination_inode = (int64_t)home.st_ino,
        .job = job->id,
        .node = "node",
        .markers = &job->markers,
        .logs = &job->logs,
        .notices = open(job->state, O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600),
    };
    return job;
}

static void expect_chosen_route(const struct job *job)
{
    if (job->route.has_failed && !job->may_fall_back)
        fail_msg("the mount did the stream's work: %s", job->route.failure.text);
}

int stage_in(struct job *job, const char *paths)
{
    SR_STRV struct sr_strv list = {0};
    assert_return_code(sr_strv_split(&list, paths, ','), errno);
    const struct sr_stage_in_plan plan = {
        .paths = &list,
        .destination = HOME,
        .scratch = job->scratch,
        .upper = job->plan.is_overlay ? job->upper : NULL,
        .state_dir = job->state,
        .sends_scratch_home = !job->plan.is_overlay,
    };
    int result = sr_stream_stage_in(&job->route, &plan, &job->error);
    expect_chosen_route(job);
    return result;
}

void mount_job(struct job *job)
{
    if (!job->plan.is_overlay)
        return;
    assert_return_code(mount(HOME, job->view, NULL, MS_BIND, NULL), errno);
    SR_CLOSE int lower = open(job->view, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (sr_overlayfs_mount(lower, job->layers, &job->error) < 0)
        fail_msg("%s", job->error.text);
}

struct job *start_job(enum mode mode)
{
    struct job *job = prepare_job(mode);
    mount_job(job);
    return job;
}

/* Scratch is seen through a mount of its own, as in a job's namespace. */
void watch_job(struct job *job)
{
    if (!job->plan.is_overlay) {
        make_part(job, job->view, "view", USER);
        assert_return_code(mount(job->scratch, job->view, NULL, MS_BIND, NULL), errno);
    }
    SR_CLOSE int view = open(job->view, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SR_CLOSE int watch = sr_open_watch_create(&job->error);
    assert_return_code(sr_open_watch_mark(watch, view), errno);
    if ((job->watcher = fork()) != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sr_open_watch_serve(watch, job->view, job->plan.tree, job->state, &job->error);
    abort();
}

struct job *start_watched_job(enum mode mode)
{
    struct job *job = start_job(mode);
    watch_job(job);
    return job;
}

void watch_appends(const struct job *job, const char *path)
{
    struct sr_error err;
    struct stat status = {0};
    SR_FREE char *seen = sr_path_join(job->view, path);
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(job->state, SR_APPENDS_LEDGER, true, &err);
    assert_non_null(ledger);
    assert_true(stat(seen, &status) == 0 || errno == ENOENT);
    const struct sr_entry entry = {path, .kind = SR_ENTRY_FILE, .offset = status.st_size};
    assert_return_code(sr_ledger_save(ledger, &entry, &err), errno);
}

int deliver_by_route(struct job *job)
{
    job->route.has_failed = false;
    return sr_stream_deliver(&job->route, &job->plan, &job->totals, &job->error);
}

int try_pass(struct job *job, bool is_final)
{
    job->plan.is_final = is_final;
    job->totals = (struct sr_delivery_totals){0};
    int result = deliver_by_route(job);
    expect_chosen_route(job);
    if (job->plan.is_overlay && !is_final && job->totals.has_replaced) {
        struct sr_error err;
        SR_CLOSE int view = open(job->view, O_PATH | O_DIRECTORY | O_CLOEXEC);
        assert_return_code(sr_overlayfs_refresh(view, &err), errno);
    }
    return result;
}

void pass(struct job *job)
{
    if (try_pass(job, false) < 0)
        fail_msg("%s", job->error.text);
}

void finish(struct job *job)
{
    if (try_pass(job, true) < 0)
        fail_msg("%s", job->error.text);
}

static void run_script(const char *directory, uid_t user, const char *script)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        if (chdir(directory) == 0 && setgid(user) == 0 && setuid(user) == 0)
            execl("/bin/sh", "sh", "-ec", script, NULL);
        _exit(127);
    }
    if (waitpid(child, &status, 0) != child || status != 0)
        fail_msg("failed in %s: %s", directory, script);
}

void in_job(const struct job *job, const char *script)
{
    run_script(job->view, USER, script);
}

void at_home(const char *script)
{
    run_script(HOME, USER, script);
}

void as_root(const char *script)
{
    run_script(HOME, 0, script);
}

/* With commas for newlines and dots for zeroes. */
static char *content_of(const char *path, const struct stat *status)
{
    struct sr_error err;
    char target[PATH_MAX] = {0};
    size_t length = 0;
    if (S_ISLNK(status->st_mode))
        return readlink(path, target, sizeof(target) - 1) < 0 ? NULL : strdup(target);
    char *text =
        S_ISREG(status->st_mode) ? sr_file_read(path, FILE_LIMIT, &length, &err) : strdup("");
    for (size_t i = 0; text && i < length; i++)
        if (text[i] == '\n' || !text[i])
            text[i] = text[i] ? ',' : '.';
    return text;
}

static void describe_entry(FILE *out, const char *path, const char *shown,
                           const struct stat *status, enum detail detail)
{
    const char *sign = S_ISDIR(status->st_mode) ? "/" : S_ISLNK(status->st_mode) ? "->" : "=";
    SR_FREE char *content = content_of(path, status);
    SR_FREE char *name = sr_printable(shown);
    assert_non_null(content);
    if (detail == CONTENTS) {
        fprintf(out, "%s%s%s%s", ftell(out) ? " " : "", name, sign, content);
        return;
    }
    fprintf(out, "%s%s%016" PRIx64 " %o", name, sign, sr_hash(content), status->st_mode);
    if (detail >= TIMES)
        fprintf(out, " %" PRId64, sr_nanoseconds(status->st_mtim));
    if (detail >= IDENTITY)
        fprintf(out, " %ju %" PRId64, (uintmax_t)status->st_ino, sr_nanoseconds(status->st_ctim));
    fputc('\n', out);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void describe_below(FILE *out, const char *directory, size_t top_length, enum detail detail)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    assert_return_code(sr_list_names(fd, &names), errno);
    if (names.count)
        qsort(names.items, names.count, sizeof(char *), by_name);
    sr_strv_foreach (name, &names) {
        struct stat status;
        SR_FREE char *path = sr_path_join(directory, name);
        assert_return_code(lstat(path, &status), errno);
        describe_entry(out, path, path + top_length + 1, &status, detail);
        if (S_ISDIR(status.st_mode))
            describe_below(out, path, top_length, detail);
    }
}

char *describe(const char *directory, enum detail detail)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    describe_below(out, directory, strlen(directory), detail);
    fclose(out);
    return text;
}

/* cmocka cuts long messages short. */
void expect_same(const char *found, const char *expected, const char *what)
{
    if (sr_equal(found, expected))
        return;
    fprintf(stderr, "--- found\n%.20000s\n--- expected\n%.20000s\n", found, expected);
    fail_msg("%s", what);
}

void expect_home(const char *contents)
{
    SR_FREE char *found = describe(HOME, CONTENTS);
    expect_same(found, contents, "home is not as expected");
}

char *notices_of(const struct job *job)
{
    assert_int_equal(lseek(job->plan.notices, 0, SEEK_SET), 0);
    return sr_file_read_fd(job->plan.notices, FILE_LIMIT, NULL);
}

void expect_notice(const struct job *job, const char *text)
{
    SR_FREE char *notices = notices_of(job);
    if (!strstr(notices, text))
        fail_msg("no notice has '%s': %s", text, notices);
}

void expect_no_notice(const struct job *job)
{
    SR_FREE char *notices = notices_of(job);
    assert_string_equal(notices, "");
}

void expect_error(const struct job *job, const char *text)
{
    if (!strstr(job->error.text, text))
        fail_msg("the error lacks '%s': %s", text, job->error.text);
}
