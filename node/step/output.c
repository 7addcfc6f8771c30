/* `sregion-step step-output`, which takes over the output files that Slurm has just opened. */
#include "lib/job/step.h"
#include "lib/util/text.h"
#include "node/fs/mount.h"
#include "node/fs/nfs_cache.h"
#include "node/fs/path.h"
#include "node/hold/unsent.h"
#include "node/mounts/list.h"
#include "node/output/logs.h"
#include "node/process/supervise.h"
#include "node/report/reply.h"
#include "node/run/private_tmp.h"
#include "node/step/commands.h"
#include "node/workdir/destination.h"
#include "node/workdir/mode.h"

/* The file is the share's to upload, which it does only once that is closed. */
static void adopt_on_mount(const struct sr_call *call, const struct sr_run *run,
                           const struct sr_mount *mount, long fd)
{
    if (sr_share_is_fuse(mount) && (fd == STDERR_FILENO || sr_is_batch_step(call)))
        sr_reply(SR_REPLY_RELEASE, "%s", "");
    if (sr_is_batch_step(call))
        sr_run_raise_flag(run, SR_LOG_ON_MOUNT_FLAG);
}

static int adopt_output(const struct sr_call *call, const struct sr_run *run, long fd,
                        const char *path, struct sr_error *err)
{
    const struct sr_mount *mount = sr_mount_containing(call->config, run, path);
    if (mount) {
        adopt_on_mount(call, run, mount, fd);
        return 0;
    }
    SR_FREE char *reopen = NULL;
    const struct sr_new_log log = {
        .path = path,
        .is_batch = sr_is_batch_step(call),
        .appends = !sr_is_batch_step(call) || sr_number_argument(call, "append"),
        .is_on_shared_disk = sr_is_shared(call->config, path),
    };
    if ((sr_below_private_tmp(path) && sr_unsent_announce(call->config, run, err) < 0) ||
        sr_log_adopt(run, &log, &reopen, err) < 0) {
        sr_explain_at_home(call, err);
        return -1;
    }
    if (!reopen)
        return 0;
    SR_FREE char *digits = sr_to_hex(reopen);
    if (!digits)
        return sr_fail_memory(err);
    sr_reply(SR_REPLY_REOPEN, "%ld %s", fd, digits);
    return 0;
}

/* The run was made for the directory of its array's other tasks, and suits any shared one. */
static int correct_work_dir(const struct sr_call *call, struct sr_run *run, struct sr_error *err)
{
    const char *work_dir = sr_argument(call, "work_dir");
    if (!work_dir)
        return 0;
    sr_nfs_forget_names(work_dir);
    if (!sr_is_shared(call->config, work_dir)) {
        sr_error_set(err, "this task's WorkDir is missing, or was changed while its array ran to a "
                          "directory that is not on a shared file system; requeue the task");
        sr_explain_at_home(call, err);
        return -1;
    }
    free(run->work_dir);
    free(run->destination);
    run->work_dir = strdup(work_dir);
    run->destination = strdup(work_dir);
    return run->work_dir && run->destination ? sr_run_save(run, err) : sr_fail_memory(err);
}

/* Each is FD=PATH. slurmstepd's standard error comes last: it is a copy of one of the others, and
 * its number says nothing about which file is the standard output. */
static int list_outputs(const struct sr_call *call, struct sr_strv *outputs)
{
    SR_STRV struct sr_strv given = {0};
    int result = sr_all_arguments(call, "output", &given);
    for (int wants_stderr = 0; wants_stderr <= 1; wants_stderr++)
        sr_strv_foreach (output, &given)
            if ((strtol(output, NULL, 10) == STDERR_FILENO) == wants_stderr)
                result |= sr_strv_add(outputs, output);
    return result;
}

static int adopt_outputs(void *context, struct sr_error *err)
{
    const struct sr_call *call = context;
    SR_RUN struct sr_run run = {0};
    SR_STRV struct sr_strv outputs = {0};
    if (list_outputs(call, &outputs) < 0)
        return sr_fail_memory(err);
    if (sr_run_load_job(call->job_id, &run, err) < 0 || correct_work_dir(call, &run, err) < 0)
        return -1;
    sr_strv_foreach (output, &outputs) {
        char *path;
        long fd = strtol(output, &path, 10);
        if (adopt_output(call, &run, fd, path + 1, err) < 0)
            return -1;
    }
    return 0;
}

static int note_at_home(const struct sr_call *call, const struct sr_run *run, const char *path)
{
    SR_FREE char *reopen = NULL;
    const struct sr_new_log log = {.path = path,
                                   .is_batch = true,
                                   .appends = sr_number_argument(call, "append"),
                                   .is_on_shared_disk = true};
    return sr_log_adopt(run, &log, &reopen, &(struct sr_error){0});
}

/* A script's output file that is on the same file system as its directory at home stays where it
 * is. That can be told, and noted, without a look at home, and so needs no supervision. */
static bool notes_outputs_at_home(const struct sr_call *call)
{
    struct sr_error ignored;
    SR_RUN struct sr_run run = {0};
    SR_STRV struct sr_strv outputs = {0};
    SR_STRV struct sr_strv paths = {0};
    const char *home = call->config->node.home_path;
    if (!sr_is_batch_step(call) || sr_argument(call, "work_dir") ||
        sr_run_load_job(call->job_id, &run, &ignored) < 0 || run.mounts || run.view ||
        sr_run_has_tree(&run) || !run.destination || !sr_path_below(run.destination, home) ||
        list_outputs(call, &outputs) < 0)
        return false;
    SR_FREE char *other = sr_mount_below(home);
    sr_strv_foreach (output, &outputs) {
        const char *path = strchr(output, '=') + 1;
        if (other || !sr_path_below(path, home) || sr_below_private_tmp(path) ||
            sr_strv_add_unique(&paths, path) < 0)
            return false;
    }
    sr_strv_foreach (path, &paths)
        if (note_at_home(call, &run, path) < 0)
            return false;
    return true;
}

int sr_step_output(const struct sr_call *call, struct sr_error *err)
{
    if (notes_outputs_at_home(call))
        return 0;
    int result = sr_supervise(adopt_outputs, (void *)call,
                              sr_usual_supervision(call->config, call->job_id), err);
    return sr_refuse_on_failure(call, result, err);
}
