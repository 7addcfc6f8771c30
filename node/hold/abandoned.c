/* Compares this node's runs with what slurmctld has, and for each that Slurm has dropped, kills
 * its processes and starts the epilog. */
#include "node/hold/abandoned.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/job/step.h"
#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/process/progress.h"
#include "node/run/list.h"
#include "node/run/namespace.h"

#define EPILOG_LOCK "epilog"

enum { KILL_TIMEOUT_MS = 5000, KILL_POLL_MS = 100, START_TIMEOUT_MS = 60000 };

/* The directory may have another name after the wait, and its name may be a later run's. */
int sr_lock_for_epilog(uint32_t job_id)
{
    struct sr_error ignored;
    struct stat before, after;
    SR_FREE char *state_dir = sr_run_state_dir(job_id);
    if (!state_dir || stat(state_dir, &before) < 0)
        return -1;
    SR_CLOSE int lock = sr_progress_lock(state_dir, EPILOG_LOCK, &ignored);
    if (stat(state_dir, &after) < 0 || after.st_ino != before.st_ino)
        return SR_RUN_HAS_GONE;
    return sr_take_fd(&lock);
}

static bool has_epilog(const struct sr_run *run)
{
    SR_FREE char *path = sr_path_join(run->state_dir, EPILOG_LOCK ".lock");
    SR_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

/* 1, 0 or -1. A job that was requeued may be running elsewhere. */
static int is_on_node(const struct sr_run *run, const char *node, struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    if (sr_slurm_job_load(run->job_id, &job, err) < 0)
        return errno == ENOENT ? 0 : -1;
    if (job.is_completing)
        return 1;
    return job.is_running ? sr_slurm_hosts_cover(job.nodes, node, err) : 0;
}

/* The job's processes are those in its mount namespace. Returns whether there were any. */
static bool kill_processes(const struct sr_run *run)
{
    struct stat own, other;
    bool has_any = false;
    SR_STRV struct sr_strv names = {0};
    SR_FREE char *namespace = sr_namespace_path(run->job_id);
    SR_CLOSE int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!namespace || stat(namespace, &own) < 0 || sr_list_names(proc, &names) < 0)
        return false;
    sr_strv_foreach (name, &names) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        SR_FREE char *path = pid > 1 ? sr_format("%d/ns/mnt", pid) : NULL;
        if (path && fstatat(proc, path, &other, 0) == 0 && other.st_dev == own.st_dev &&
            other.st_ino == own.st_ino)
            has_any |= kill(pid, SIGKILL) == 0;
    }
    return has_any;
}

static int end_run(const struct sr_run *run, struct sr_error *err)
{
    static const char program[] = SR_STEP_PROGRAM;
    sr_log(LOG_WARNING, "job %s: Slurm has ended it without an epilog on this node", run->label);
    sr_run_raise_flag(run, SR_ENDING_FLAG);
    int64_t deadline = sr_now_ms() + KILL_TIMEOUT_MS;
    while (kill_processes(run) && sr_now_ms() < deadline)
        sr_sleep_ms(KILL_POLL_MS);
    SR_FREE char *job = sr_format("job=%" PRId64, run->job_id);
    if (!job)
        return sr_fail_memory(err);
    const char *argv[] = {"setsid", "--fork", program, "job-end", job, NULL};
    return sr_command_run(&(struct sr_command){argv, .timeout_ms = START_TIMEOUT_MS}, NULL, err);
}

int sr_end_abandoned_runs(const struct sr_config *config, bool is_in_service, struct sr_error *err)
{
    SR_STRV struct sr_strv paths = {0};
    sr_list_runs(SR_RUNS_DIR, &paths);
    sr_strv_foreach (path, &paths) {
        SR_RUN struct sr_run run = {0};
        if (sr_run_load(path, &run, err) < 0 || has_epilog(&run) ||
            (is_in_service && sr_has_running_step(&run)))
            continue;
        int is_here = is_on_node(&run, config->self.name, err);
        if (is_here < 0)
            return -1;
        /* Its epilog may have come and gone meanwhile. */
        if (!is_here && access(path, F_OK) == 0 && end_run(&run, err) < 0)
            return -1;
    }
    return 0;
}
