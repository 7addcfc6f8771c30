/* Reads and postpones a running job's end time, and kills its steps, through libslurm. */
#include "lib/slurm/time_limit.h"

#include <signal.h>
#include <sys/param.h>

#include "lib/slurm/client.h"
#include "lib/slurm/replies.h"
#include "lib/slurm/version.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

/* Slurm adds a change of EndTime to TimeLimit, rounded to minutes. */
enum { UNCOUNTED_SECONDS = 29 };

SR_DEFINE_CLEANUP(steps_freep, job_step_info_response_msg_t *,
                  slurm_free_job_step_info_response_msg)

/* In minutes, or -1. INFINITE16, for no limit, is weeks. */
static int load_overtime(const char *partition, struct sr_error *err)
{
    SR_PARTITION_REPLY partition_info_msg_t *list = NULL;
    SR_SETTINGS_REPLY slurm_conf_t *settings = NULL;
    if (slurm_load_partitions(0, &list, SHOW_ALL) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot ask slurmctld for its partitions");
    for (uint32_t i = 0; i < list->record_count; i++) {
        const partition_info_t *info = &list->partition_array[i];
        if (sr_equal(info->name, partition) && info->over_time_limit != NO_VAL16)
            return info->over_time_limit;
    }
    if (slurm_load_ctl_conf(0, &settings) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot ask slurmctld for its settings");
    return settings->over_time_limit;
}

int sr_slurm_time_limit_load(uint32_t job_id, time_t horizon, struct sr_time_limit *limit,
                             struct sr_error *err)
{
    SR_JOB_REPLY job_info_msg_t *list = NULL;
    *limit = (struct sr_time_limit){0};
    if (slurm_load_job(&list, SR_JOB(job_id), SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
        return errno == ESLURM_INVALID_JOB_ID
                   ? 0
                   : sr_slurm_fail(err, "cannot ask slurmctld about job %u", job_id);
    for (uint32_t i = 0; i < list->record_count; i++) {
        const slurm_job_info_t *job = &list->job_array[i];
        uint32_t state = job->job_state & JOB_STATE_BASE;
        if (SR_JOB_ID_OF(job) != job_id || (state != JOB_RUNNING && state != JOB_SUSPENDED))
            continue;
        bool is_near = job->end_time < list->last_update + horizon;
        time_t minutes = is_near ? load_overtime(job->partition, err) : 0;
        if (minutes < 0)
            return -1;
        *limit = (struct sr_time_limit){true, list->last_update, job->end_time,
                                        job->end_time + minutes * 60};
    }
    return 0;
}

int sr_slurm_time_limit_postpone(uint32_t job_id, struct sr_time_limit limit, time_t target,
                                 struct sr_error *err)
{
    time_t overtime = limit.deadline - limit.end;
    for (time_t end = limit.end; end + overtime < target;) {
        job_desc_msg_t request;
        slurm_init_job_desc_msg(&request);
        SR_JOB_ID_OF(&request) = job_id;
        /* Slurm takes no end that has passed. */
        request.end_time = end = MAX(end, limit.now - UNCOUNTED_SECONDS / 2) + UNCOUNTED_SECONDS;
        if (slurm_update_job(&request) != SLURM_SUCCESS)
            return sr_slurm_fail(err, "cannot put off the end of job %u", job_id);
    }
    return 0;
}

int sr_slurm_steps_kill(uint32_t job_id, sr_step_filter *is_spared, bool spares_first,
                        struct sr_error *err)
{
    SR_CLEANUP(steps_freep) job_step_info_response_msg_t *list = NULL;
    if (SR_SLURM_LOAD_STEPS(job_id, &list) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot ask slurmctld for the steps of job %u", job_id);
    for (uint32_t i = 0; i < list->job_step_count; i++) {
        job_step_info_t *step = &list->job_steps[i];
        uint32_t number = step->step_id.step_id;
        /* An array's id brings the steps of all its tasks. */
        if (step->step_id.job_id != job_id || number > SLURM_MAX_NORMAL_STEP_ID ||
            (spares_first && number == 0) || is_spared(step->name, (pid_t)step->srun_pid))
            continue;
        if (SR_SLURM_KILL_STEP(&step->step_id, SIGKILL) != SLURM_SUCCESS &&
            errno != ESLURM_ALREADY_DONE && errno != ESLURM_INVALID_JOB_ID)
            return sr_slurm_fail(err, "cannot kill step %u.%u", job_id, number);
    }
    return 0;
}
