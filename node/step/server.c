/* Starts the step server and runs its loop, which hands each connection to the pool. */
#include "node/step/server.h"

#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/config/load.h"
#include "lib/job/step.h"
#include "lib/job/step_call.h"
#include "lib/slurm/client.h"
#include "lib/slurm/conf_file.h"
#include "lib/util/cgroups.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/process/progress.h"
#include "node/process/title.h"
#include "node/report/outbox.h"

enum { PAUSE_MS = 100 };

struct server {
    struct sr_pool_setup setup;
    const char *slurm_conf;
    char *sources; /* describes the files that it was made from */
    int listener;
    int signals;
    pid_t sender; /* of events */
};

/* slurmd renames each file that it is sent into its directory, so that stands for included ones. */
static char *describe_sources(const char *slurm_conf)
{
    const char *paths[] = {SR_STEP_PROGRAM, SR_NODE_CONF, slurm_conf, SR_SLURMD_CONF_DIR,
                           SR_SLURMD_CONF_DIR "/slurm.conf"};
    SR_FREE char *text = NULL;
    for (size_t i = 0; i < SR_COUNT(paths); i++) {
        struct stat status = {0};
        stat(paths[i], &status);
        if (sr_append(&text, "%ju %jd.%ld ", (uintmax_t)status.st_ino,
                      (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec) < 0)
            return NULL;
    }
    return SR_TAKE(text);
}

/* Returns false if the server is out of date. */
static bool accept_call(struct server *server)
{
    SR_FREE char *sources = describe_sources(server->slurm_conf);
    if (!sr_equal(sources, server->sources))
        return false;
    SR_CLOSE int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 || sr_pool_hand_over(&server->setup, connection) < 0) {
        sr_log(LOG_ERR, "cannot take a call from slurmstepd: %m");
        sr_sleep_ms(PAUSE_MS);
    }
    return true;
}

/* Returns false if the server is to end, also for want of its sender. A call starts the next. */
static bool take_signal(const struct server *server)
{
    struct signalfd_siginfo signal;
    if (read(server->signals, &signal, sizeof(signal)) > 0 && signal.ssi_signo == SIGTERM)
        return false;
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0;)
        if (ended == server->sender)
            return false;
    return true;
}

static _Noreturn void serve(struct server *server)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    server->signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    server->setup.private_fds[0] = server->listener;
    server->setup.private_fds[1] = server->signals;
    sr_title_set(SR_SERVER_NAME, &(struct sr_strv){0});
    malloc_trim(0); /* or each child would tidy up after the parsers, and copy their pages */
    server->sender = sr_outbox_open();
    struct pollfd ready[] = {{server->signals, POLLIN, 0}, {server->listener, POLLIN, 0}};
    for (bool goes_on = server->signals >= 0; goes_on;) {
        if (poll(ready, SR_COUNT(ready), -1) <= 0)
            continue;
        goes_on = (!ready[0].revents || take_signal(server)) &&
                  (!ready[1].revents || accept_call(server));
    }
    _exit(EXIT_SUCCESS);
}

/* The slurmstepd that starts the server may have taken on its user's groups and limits. It may
 * also be among mounts of its job's own, whose files the server would keep from being freed. */
static int shed_job(struct sr_error *err)
{
    const int resources[] = {RLIMIT_AS,    RLIMIT_CPU,    RLIMIT_DATA,
                             RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC};
    for (size_t i = 0; i < SR_COUNT(resources); i++) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
        if (setrlimit(resources[i], &limit) < 0 && getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    setpriority(PRIO_PROCESS, 0, 0);
    /* As slurmstepd has it, also if an epilog starts the server. */
    SR_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    sr_write_all(score, "-1000", strlen("-1000"));
    SR_CLOSE int mounts = open("/proc/1/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (mounts < 0 || setns(mounts, CLONE_NEWNS) < 0)
        sr_log(LOG_WARNING, "cannot enter the node's own mount namespace: %m");
    if (sr_leave_cgroups(err) < 0)
        sr_log(LOG_WARNING, "%s", err->text);
    if (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
        return sr_fail(err, "cannot take root's groups: %m");
    return 0;
}

static int listen_for_calls(struct sr_error *err)
{
    const struct sockaddr_un address = sr_step_server_address();
    SR_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unlink(address.sun_path);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return sr_fail(err, "cannot listen at \"%s\": %m", address.sun_path);
    return sr_take_fd(&fd);
}

static int fork_server(struct server *server, int lock, struct sr_error *err)
{
    pid_t child = fork();
    if (child < 0)
        return sr_fail(err, "cannot start a process: %m");
    if (child > 0)
        return 0;
    int null = open("/dev/null", O_RDWR);
    if (setsid() < 0 || chdir("/") < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(null, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    close(null);
    close(lock);
    serve(server);
}

int sr_step_server_start(char **argv, sr_step_handler *handler, struct sr_error *err)
{
    if (sr_title_make_room(SR_STEP_PROGRAM, argv, err) < 0 || shed_job(err) < 0 ||
        sr_make_directories(SR_NODE_RUN_DIR, 0700, err) < 0)
        return -1;
    SR_CLOSE int lock = sr_progress_lock(SR_NODE_RUN_DIR, "step", err);
    SR_CLOSE int other = lock < 0 ? -1 : sr_step_server_connect();
    if (lock < 0 || other >= 0)
        return lock < 0 ? -1 : 0;
    const char *slurm_conf = sr_slurm_conf_path(); /* libslurm may change the answer */
    SR_FREE char *sources = describe_sources(slurm_conf);
    SR_CONFIG struct sr_config *config = sr_config_load(SR_NODE_CONF, SR_CONFIG_NODE, err);
    if (!config || !sources)
        return config ? sr_fail_memory(err) : -1;
    sr_slurm_start();
    SR_CLOSE int listener = listen_for_calls(err);
    struct server server = {
        {.config = config, .handler = handler}, slurm_conf, sources, .listener = listener};
    return listener < 0 ? -1 : fork_server(&server, lock, err);
}
