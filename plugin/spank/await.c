#include "plugin/spank/await.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "lib/job/step.h"
#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/signals.h"

enum {
    SBATCH_FIRST_LOOK_MS = 2000, /* with --wait, it sleeps so long before it first asks */
    SHORTEST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 2000,
    SILENT_MS = 3000,
};

static int64_t submitted_ms;
static uint32_t outer_job; /* in which the command runs, or 0 */

SR_DEFINE_CLEANUP(job_list_freep, job_info_msg_t *, slurm_free_job_info_msg)
SR_DEFINE_CLEANUP(node_list_freep, node_info_msg_t *, slurm_free_node_info_msg)

static uint32_t job_in_environment(void)
{
    return strtoul(getenv("SLURM_JOB_ID") ?: "0", NULL, 10);
}

void sr_await_prepare(void)
{
    submitted_ms = sr_now_ms();
    outer_job = job_in_environment();
}

/* A login node may have no sregion.conf. With PrivateData=nodes, any node may be ours. */
static bool may_be_in_pool(const slurm_job_info_t *job)
{
    SR_CLEANUP(node_list_freep) node_info_msg_t *list = NULL;
    sr_hostlist hosts = slurm_hostlist_create(job->nodes);
    if (!hosts)
        return false;
    SR_FREE char *name = slurm_hostlist_shift(hosts);
    slurm_hostlist_destroy(hosts);
    return name && (slurm_load_node_single(&list, name, SHOW_ALL) != SLURM_SUCCESS ||
                    !list->record_count || (list->node_array->node_state & NODE_STATE_CLOUD));
}

/* True if slurmctld does not answer. */
static bool may_be_completing(uint32_t id)
{
    SR_CLEANUP(job_list_freep) job_info_msg_t *list = NULL;
    if (slurm_load_job(&list, SR_JOB(id), SHOW_ALL) != SLURM_SUCCESS)
        return errno != ESLURM_INVALID_JOB_ID;
    for (uint32_t i = 0; i < list->record_count; i++)
        if (SR_JOB_ID_OF(&list->job_array[i]) == id)
            return list->job_array[i].job_state & JOB_COMPLETING;
    return false;
}

/* srun and salloc have taken these signals for the job, which is over. */
static void let_user_interrupt(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    sr_unblock_signals();
}

static void await_epilog(const slurm_job_info_t *job)
{
    if (!(job->job_state & JOB_COMPLETING) || !may_be_in_pool(job))
        return;
    fflush(NULL);
    let_user_interrupt();
    int64_t began = sr_now_ms();
    bool has_spoken = false;
    for (int64_t pause = SHORTEST_PAUSE_MS; may_be_completing(SR_JOB_ID_OF(job));
         pause = MIN(pause * 3 / 2, LONGEST_PAUSE_MS)) {
        if (!has_spoken && (has_spoken = sr_now_ms() - began > SILENT_MS))
            fprintf(stderr,
                    "sregion: waiting for the output of job %u; it arrives even if you interrupt\n",
                    SR_JOB_ID_OF(job));
        sr_sleep_ms(pause);
    }
}

/* A job whose script or tasks ended by themselves has sent its output, or has failed for that. */
void sr_await_job(const slurm_job_info_t *job)
{
    uint32_t state = job->job_state & JOB_STATE_BASE;
    int status = WEXITSTATUS(job->exit_code);
    bool was_stopped = state == JOB_FAILED
                           ? status == SR_EXIT_DISK_FULL || status == SR_EXIT_MOUNT_FAILED
                           : state != JOB_COMPLETE;
    if (was_stopped)
        await_epilog(job);
}

/* An allocation has no last step, so its final pass is always in the epilog. */
static void await_allocation(uint32_t id)
{
    SR_CLEANUP(job_list_freep) job_info_msg_t *list = NULL;
    if (slurm_load_job(&list, SR_JOB(id), SHOW_ALL) == SLURM_SUCCESS && list->record_count == 1)
        await_epilog(list->job_array);
}

/* sbatch tells a plugin neither of --wait nor the job's id. So this takes the jobs that were
 * submitted from its session since it began, which may include those of another sbatch. */
static void await_scripts(void)
{
    SR_CLEANUP(job_list_freep) job_info_msg_t *list = NULL;
    if (slurm_load_job_user(&list, getuid(), SHOW_ALL) != SLURM_SUCCESS)
        return;
    time_t earliest = list->last_update - (sr_now_ms() - submitted_ms) / 1000 - 1;
    for (uint32_t i = 0; i < list->record_count; i++) {
        const slurm_job_info_t *job = &list->job_array[i];
        if (job->batch_flag && job->alloc_sid == (uint32_t)getsid(0) &&
            job->submit_time >= earliest)
            sr_await_job(job);
    }
}

void sr_await_submitted_job(void)
{
    if (!submitted_ms)
        return;
    if (job_in_environment() != outer_job)
        await_allocation(job_in_environment());
    else if (sr_now_ms() - submitted_ms >= SBATCH_FIRST_LOOK_MS)
        await_scripts();
}
