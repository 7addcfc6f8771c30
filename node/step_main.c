/* sregion-step: keeps a job's working directory and mounts. As the step server it forks several
 * times for each job, so it stays small, and clear of the cloud's code. */
#include <signal.h>

#include "lib/config/load.h"
#include "lib/util/cgroups.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/hold/hold.h"
#include "node/process/program.h"
#include "node/step/commands.h"
#include "node/step/monitor.h"
#include "node/step/server.h"

static int finish_step(const struct sr_call *call, struct sr_error *err)
{
    int result = sr_step_finish(call, err);
    sr_await_requeue(call->job_id);
    return result;
}

static int hold(const struct sr_call *call, struct sr_error *err)
{
    return sr_keep_alive_job_run(call->config, sr_argument(call, "run"), err);
}

static const struct {
    const char *name;
    int (*run)(const struct sr_call *call, struct sr_error *err);
    bool is_task; /* a job's own script, and not the plugin's helper */
} commands[] = {
    {"step-start", .run = sr_step_start},   {"step-output", .run = sr_step_output},
    {"step-finish", .run = finish_step},    {"job-end", .run = sr_job_end},
    {"hold", .run = hold, .is_task = true},
};

/* Signals meant for the job reach the children of its slurmstepd too. */
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}

static int run_command(const struct sr_config *config, char **words, struct sr_error *err)
{
    struct sr_call call = {.config = config, .arguments = words + 1};
    call.job_id = sr_number_argument(&call, "job");
    for (size_t i = 0; call.job_id && i < SR_COUNT(commands); i++) {
        if (sr_equal(words[0], commands[i].name)) {
            if (!commands[i].is_task && sr_leave_cgroups(err) < 0)
                sr_log(LOG_WARNING, "job %u: %s", call.job_id, err->text);
            return commands[i].run(&call, err);
        }
    }
    return sr_fail(err, "unknown command \"%s\"", words[0]);
}

static int dispatch(char **words, struct sr_error *err)
{
    block_signals();
    if (sr_equal(words[0], "serve"))
        return sr_step_server_start(words - 1, run_command, err);
    SR_CONFIG struct sr_config *config = sr_config_load(SR_NODE_CONF, SR_CONFIG_NODE, err);
    return config ? run_command(config, words, err) : -1;
}

static const char usage[] =
    "Usage: sregion-step COMMAND [KEY=VALUE...]\n"
    "Keeps a job's working directory and mounts. sregion's SPANK plugin runs this.\n";

int main(int argc, char **argv)
{
    (void)argc;
    return sr_node_main("sregion-step", usage, argv, dispatch);
}
