/* Lists the runs that may have output on this node, and writes that list to the node's mark in
 * Slurm. A copy in /run saves most jobs the request. */
#include "node/hold/unsent.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/slurm/client.h"
#include "lib/slurm/unsent.h"
#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/hold/jobs.h"
#include "node/homefs/launch.h"
#include "node/mounts/list.h"
#include "node/process/progress.h"
#include "node/process/supervise.h"
#include "node/run/list.h"
#include "node/stage/ledger.h"
#include "node/workdir/mode.h"

#define ANNOUNCED_FLAG "announced"

/* A copy of the mark's list, which exists only while slurmctld is known to have a mark. */
#define COPY_DIR "/run"
#define COPY_NAME "sregion-unsent"
#define COPY_PATH COPY_DIR "/" COPY_NAME

enum { MAX_COPY_BYTES = 1 << 20 };

static int stop_at_cache(const struct sr_run_mount *mount, void *context, struct sr_error *err)
{
    (void)context;
    (void)err;
    return sr_share_is_fuse(mount->share.mount) && !mount->share.read_only ? -1 : 0;
}

bool sr_may_have_output(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_error ignored;
    /* A job that writes through keeps about as much on the node as NFS itself would. */
    bool stages = sr_run_stages(run) &&
                  (!sr_run_has_flag(run, SR_THROUGH_FLAG) || sr_homefs_has_backlog(run->state_dir));
    return stages || sr_run_has_flag(run, ANNOUNCED_FLAG) ||
           sr_mounts_visit(config, run, stop_at_cache, NULL, &ignored) < 0;
}

/* A run with a damaged record still counts, under the name of its directory. */
static int add_job(const char *state_dir, char **jobs)
{
    struct sr_error ignored;
    SR_RUN struct sr_run run = {0};
    if (!sr_run_has_flag(&(struct sr_run){.state_dir = (char *)state_dir}, ANNOUNCED_FLAG))
        return 0;
    if (sr_run_load(state_dir, &run, &ignored) < 0 ? errno == ENOENT : sr_has_placeholder_job(&run))
        return 0;
    return sr_append(jobs, "%s%lu:%u", **jobs ? "," : "",
                     strtoul(sr_path_name(state_dir), NULL, 10), run.user.uid);
}

char *sr_unsent_jobs(void)
{
    SR_FREE char *jobs = strdup("");
    for (int is_held = 0; jobs && is_held <= 1; is_held++) {
        SR_STRV struct sr_strv paths = {0};
        sr_list_runs(is_held ? SR_HELD_DIR : SR_RUNS_DIR, &paths);
        sr_strv_foreach (path, &paths)
            if (add_job(path, &jobs) < 0)
                return NULL;
    }
    return SR_TAKE(jobs);
}

char *sr_unsent_marked_jobs(void)
{
    struct sr_error ignored;
    return sr_file_read(COPY_PATH, MAX_COPY_BYTES, NULL, &ignored);
}

int64_t sr_unsent_last_use(void)
{
    struct stat status;
    return stat(COPY_PATH, &status) < 0 ? 0 : sr_nanoseconds(status.st_mtim);
}

/* Call with the lock. The copy goes first, since a request may work although its reply is lost. */
static int write_mark(const struct sr_config *config, bool *is_in_service, struct sr_error *err)
{
    SR_FREE char *jobs = sr_unsent_jobs();
    if (!jobs)
        return sr_fail_memory(err);
    if (!*jobs)
        unlink(COPY_PATH);
    if (sr_slurm_unsent_set(config->self.name, jobs, is_in_service, err) < 0)
        return -1;
    return *jobs ? sr_file_replace(COPY_PATH, jobs, strlen(jobs), 0600, err) : 0;
}

int sr_unsent_update(const struct sr_config *config, bool *is_in_service, struct sr_error *err)
{
    SR_CLOSE int lock = sr_progress_lock(COPY_DIR, COPY_NAME, err);
    return lock < 0 ? -1 : write_mark(config, is_in_service, err);
}

/* The flag comes before the lock: whoever clears the mark later has seen it. */
int sr_unsent_announce(const struct sr_config *config, const struct sr_run *run,
                       struct sr_error *err)
{
    sr_run_raise_flag(run, ANNOUNCED_FLAG);
    if (!sr_run_has_flag(run, ANNOUNCED_FLAG))
        return sr_fail(err, "cannot write in \"%s\"; the OS disk may be full", run->state_dir);
    SR_CLOSE int lock = sr_progress_lock(COPY_DIR, COPY_NAME, err);
    if (lock < 0 || utimensat(AT_FDCWD, COPY_PATH, NULL, 0) == 0)
        return lock < 0 ? -1 : 0;
    sr_slurm_start();
    for (int failures = 1; write_mark(config, NULL, err) < 0; failures++)
        if (!sr_await_controller((uint32_t)run->job_id, failures, err))
            return -1;
    return 0;
}
