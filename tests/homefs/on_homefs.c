/* Runs a command on sregion-homefs without Slurm, with the calls that sregion-step and the SPANK
 * plugin make for a batch script. Run it as root.
 *
 * The command starts in the caller's directory. Afterwards the backlog is sent, by recovery if the
 * daemon has died. The status is the command's, or 75 if home refused something; then --recover
 * tries the same STATE_DIR and LOG_DIR again. */
#include <fcntl.h>
#include <getopt.h>
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "lib/job/homefs.h"
#include "lib/job/step.h"
#include "lib/util/text.h"
#include "node/homefs/launch.h"

enum { CANNOT_START = 125, SIGNALLED = 128 };

static const char usage[] =
    "Usage: on_homefs [--uid N] [--group N] [--job LABEL] [--nodes N] [--reserve BYTES] [--step]\n"
    "                 [--cache DIR] [--cache-size BYTES] [--software GLOB]... [--stream COMMAND]\n"
    "                 [--share DIR] [--after UID:GROUP:DIR]\n"
    "                 DAEMON HOME STATE_DIR LOG_DIR COMMAND...\n"
    "       on_homefs --recover [OPTION...] DAEMON HOME STATE_DIR LOG_DIR\n";

static gid_t groups[2];
static struct sr_user user = {.uid = 61001, .groups = groups, .group_count = 1};
static struct sr_homefs homefs = {
    .job = "1", .node = "node", .user = &user, .node_count = 1, .notices = STDERR_FILENO};
static struct sr_homefs_tree share = {.name = "share"};
static char *earlier_job;
static bool is_step, only_recovers;

static _Noreturn void give_up(const char *text, int status)
{
    fprintf(stderr, "on_homefs: %s\n", text);
    exit(status);
}

/* The shell command stands in for ssh. */
static void set_stream_command(const char *command)
{
    const char *words[] = {"/bin/sh", "-c", command};
    for (size_t i = 0; i < SR_COUNT(words); i++)
        sr_strv_add(&homefs.stream_command, words[i]);
}

static char **read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"uid", 1, NULL, 'u'},        {"group", 1, NULL, 'g'},
        {"job", 1, NULL, 'j'},        {"nodes", 1, NULL, 'n'},
        {"reserve", 1, NULL, 'r'},    {"step", 0, NULL, 's'},
        {"recover", 0, NULL, 'R'},    {"cache", 1, NULL, 'c'},
        {"cache-size", 1, NULL, 'z'}, {"software", 1, NULL, 'w'},
        {"stream", 1, NULL, 't'},     {"share", 1, NULL, 'S'},
        {"after", 1, NULL, 'a'},      {0},
    };
    int64_t limit = 1 << 30;
    for (int letter; (letter = getopt_long(argc, argv, "+", options, NULL)) >= 0;) {
        long long number = optarg ? strtoll(optarg, NULL, 10) : 0;
        if (letter == '?')
            give_up(usage, CANNOT_START);
        if (letter == 'g')
            groups[(user.group_count = 2) - 1] = number;
        if (letter == 'c' && optarg && (homefs.software = open(optarg, O_RDONLY | O_CLOEXEC)) < 0)
            give_up(strerror(errno), CANNOT_START);
        if (letter == 'w')
            sr_strv_add(&homefs.software_paths, optarg);
        if (letter == 't')
            set_stream_command(optarg);
        if (letter == 'S') {
            share.path = share.source = optarg;
            homefs.trees = &share;
            homefs.tree_count = 1;
        }
        earlier_job = letter == 'a' ? optarg : earlier_job;
        limit = letter == 'z' ? number : limit;
        user.uid = letter == 'u' ? number : user.uid;
        homefs.job = letter == 'j' ? optarg : homefs.job;
        homefs.node_count = letter == 'n' ? number : homefs.node_count;
        homefs.reserve = letter == 'r' ? number : homefs.reserve;
        is_step |= letter == 's';
        only_recovers |= letter == 'R';
    }
    if (argc - optind < (only_recovers ? 4 : 5))
        give_up(usage, CANNOT_START);
    homefs.software_limit = homefs.software ? limit : 0;
    groups[0] = user.gid = user.uid;
    homefs.program = argv[optind];
    homefs.home = homefs.work_dir = argv[optind + 1];
    homefs.state_dir = argv[optind + 2];
    homefs.log_dir = argv[optind + 3];
    return argv + optind + 4;
}

static void mount_for(const struct sr_homefs *job, int outside)
{
    struct sr_error err;
    if (setns(outside, CLONE_NEWNS) < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        give_up(strerror(errno), CANNOT_START);
    const char *why_through = job->node_count > 1 ? "the job has several nodes" : NULL;
    if (sr_user_select(job->user, &err) < 0 || sr_homefs_mount(job, outside, why_through, &err) < 0)
        give_up(err.text, CANNOT_START);
}

/* One process of the step server starts many jobs' daemons. This one is left running. */
static void start_earlier_daemon(int outside)
{
    uid_t uid = strtoul(strsep(&earlier_job, ":"), NULL, 10);
    gid_t its_groups[] = {uid, strtoul(strsep(&earlier_job, ":"), NULL, 10)};
    struct sr_homefs job = homefs;
    job.user = &(struct sr_user){.uid = uid, .gid = uid, .groups = its_groups, .group_count = 2};
    job.state_dir = job.log_dir = earlier_job;
    mount_for(&job, outside);
}

static _Noreturn void become_job(char **command)
{
    struct sr_error err;
    SR_FREE char *directory = getcwd(NULL, 0);
    SR_FREE char *socket_path = sr_homefs_socket_path(homefs.state_dir);
    SR_CLOSE int outside = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (!directory)
        give_up(strerror(errno), CANNOT_START);
    if (earlier_job)
        start_earlier_daemon(outside);
    mount_for(&homefs, outside);
    if (sr_homefs_watch_self(socket_path, !is_step, &err) < 0)
        give_up(err.text, CANNOT_START);
    if (setgid(user.gid) == 0 && setuid(user.uid) == 0 && chdir(directory) == 0)
        execvp(command[0], command);
    give_up(strerror(errno), CANNOT_START);
}

int main(int argc, char **argv)
{
    struct sr_error err;
    int status = 0;
    char **command = read_arguments(argc, argv);
    if (sr_user_select(&user, &err) < 0)
        give_up(err.text, CANNOT_START);
    pid_t job = only_recovers ? 1 : fork();
    if (job == 0)
        become_job(command);
    if (!only_recovers && (job < 0 || waitpid(job, &status, 0) < 0))
        give_up(strerror(errno), CANNOT_START);
    int sent = sr_homefs_send_all(&homefs, &err);
    sr_homefs_kill(homefs.state_dir);
    if (sent < 0)
        give_up(err.text, SR_EXIT_UNDELIVERED);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}
