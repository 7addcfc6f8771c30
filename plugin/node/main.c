/* sregion-node: boots a node, and keeps its jobs' working directories. Runs as root. */
#include <signal.h>
#include <sys/stat.h>

#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/commands.h"
#include "plugin/node/eviction.h"
#include "plugin/node/health/retire.h"
#include "plugin/node/job/hold.h"

#define NODE_LOG "/var/log/sregion-node.log"

static const struct {
    const char *name;
    int (*run)(const struct sr_call *call, struct sr_error *err);
} job_commands[] = {
    {"step-start", sr_step_start},
    {"step-output", sr_step_output},
    {"step-finish", sr_step_finish},
    {"job-end", sr_job_end},
    {"hold", sr_hold},
};

static int boot_from_stdin(struct sr_error *err)
{
    size_t length;
    SR_FREE char *text = sr_file_read_fd(STDIN_FILENO, SR_MAX_CONFIG_BYTES, &length);
    if (!text)
        return sr_fail(err, "cannot read the node's settings from standard input: %m");
    SR_CONFIG struct sr_config *config =
        sr_config_parse(text, length, "custom data", SR_CONFIG_NODE, err);
    return config ? sr_boot(config, text, err) : -1;
}

/* Signals meant for the job reach us too, as children of its slurmstepd. */
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}

static int dispatch(char **words, struct sr_error *err)
{
    if (sr_equal(words[0], "boot") && !words[1])
        return boot_from_stdin(err);
    SR_CONFIG struct sr_config *config = sr_config_load(SR_NODE_CONF, SR_CONFIG_NODE, err);
    if (!config)
        return -1;
    if (sr_equal(words[0], "boot") && sr_equal(words[1], "--again"))
        return sr_boot(config, NULL, err);
    if (sr_equal(words[0], "watch-health"))
        sr_watch_health(config);
    if (sr_equal(words[0], "watch-holds"))
        sr_watch_holds(config);
    if (sr_equal(words[0], "watch-eviction"))
        return sr_watch_for_eviction(config, err);
    struct sr_call call = {.config = config, .arguments = words + 1};
    call.job_id = sr_number_argument(&call, "job");
    for (size_t i = 0; call.job_id && i < SR_COUNT(job_commands); i++) {
        if (sr_equal(words[0], job_commands[i].name)) {
            block_signals();
            return job_commands[i].run(&call, err);
        }
    }
    return sr_fail(err, "unknown command \"%s\"; see sregion-node --help", words[0]);
}

int main(int argc, char **argv)
{
    struct sr_error err;
    if (argc < 2 || sr_equal(argv[1], "--help")) {
        puts("Usage: sregion-node boot <SETTINGS   a new VM's custom data runs this\n"
             "       sregion-node boot --again     after a reboot\n"
             "Its other commands are for the boot and the SPANK plugin.");
        return argc < 2 ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    sr_log_start("sregion-node");
    if (geteuid() != 0) {
        fputs("sregion-node: only root can run this\n", stderr);
        return EXIT_FAILURE;
    }
    umask(022);
    if (sr_log_to_file(NODE_LOG, &err) < 0)
        sr_log(LOG_WARNING, "%s", err.text);
    if (dispatch(argv + 1, &err) == 0)
        return EXIT_SUCCESS;
    sr_log(LOG_ERR, "%s: %s", argv[1], err.text);
    if (!isatty(STDERR_FILENO))
        fprintf(stderr, "sregion-node: %s\n", err.text);
    return EXIT_FAILURE;
}
