/* A child process that keeps moving the job's EndTime a little ahead while its output is being
 * sent. */
#include "node/step/time_limit.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/slurm/time_limit.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/output/collect.h"
#include "node/process/tasks.h"

enum {
    MARGIN_SECONDS = 45, /* that slurmctld may be slow or away */
    SHORTEST_PAUSE_SECONDS = 5,
    LONGEST_PAUSE_SECONDS = 60,
};

struct suspension {
    const struct sr_run *run;
    int64_t began_ms;
    time_t deadline; /* the job's own; 0 until it is near */
};

/* A user can give a step the same name, but ours is started by the process that started this. */
static bool is_collecting(const char *name, pid_t srun)
{
    return sr_equal(name, SR_COLLECT_STEP) && sr_descends_from(srun, getppid());
}

/* Returns the seconds until the next look, 0 if there need be none, or -1. */
static int look(struct suspension *suspension, struct sr_error *err)
{
    const struct sr_run *run = suspension->run;
    struct sr_time_limit limit;
    if (sr_slurm_time_limit_load(run->job_id, MARGIN_SECONDS, &limit, err) < 0)
        return -1;
    if (!limit.is_running)
        return 0;
    time_t spare = limit.deadline - limit.now - MARGIN_SECONDS;
    if (!suspension->deadline && spare < 0) {
        if (limit.now - (sr_now_ms() - suspension->began_ms) / 1000 > limit.deadline)
            return 0;
        suspension->deadline = limit.deadline;
        sr_log(LOG_INFO, "job %s: its end is put off until its output is at home", run->label);
    }
    if (sr_slurm_time_limit_postpone(run->job_id, limit, limit.now + MARGIN_SECONDS, err) < 0)
        return -1;
    if (suspension->deadline && limit.now >= suspension->deadline &&
        sr_slurm_steps_kill(run->job_id, is_collecting, !run->is_batch, err) < 0)
        return -1;
    return (int)MIN(MAX(spare, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS);
}

static void keep_looking(struct suspension suspension)
{
    struct sr_error err;
    bool was_failing = false;
    for (int pause; (pause = look(&suspension, &err)) != 0; was_failing = pause < 0) {
        if (pause < 0 && !was_failing)
            sr_log(LOG_WARNING, "job %s: %s", suspension.run->label, err.text);
        sr_sleep_ms(MAX(pause, 1) * INT64_C(1000));
    }
}

void sr_time_limit_suspend(void *context)
{
    struct sr_suspended_limit *limit = context;
    if (!limit->run || limit->child > 0)
        return;
    pid_t parent = getpid();
    limit->child = fork();
    if (limit->child < 0)
        sr_log(LOG_WARNING, "job %s: cannot start a process to put off its end: %m",
               limit->run->label);
    if (limit->child != 0)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        keep_looking((struct suspension){limit->run, .began_ms = limit->work_ended_ms});
    _exit(EXIT_SUCCESS);
}

void sr_time_limit_resume(const struct sr_suspended_limit *limit)
{
    if (limit->child > 0 && kill(limit->child, SIGKILL) == 0)
        waitpid(limit->child, NULL, 0);
}
