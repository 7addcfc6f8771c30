/* sregion-slurmstepd: what slurmd starts in place of slurmstepd, and which then becomes that.
 * slurmstepd reads plugstack.conf anew each time, so only here can a node be sure that a step gets
 * our plugin. The descriptors and the environment are slurmd's business, and stay as they are.
 * An epilog that would only call our plugin is run without slurmstepd. */
#include <libgen.h>
#include <poll.h>

#include "lib/job/step_call.h"
#include "lib/util/cleanup.h"
#include "lib/util/log.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "lib/util/usage.h"
#include "node/health/plugin.h"

enum { SETTINGS_WAIT_MS = 100 };

/* Slurm installs the two side by side, but a site may have linked only slurmd into the PATH. */
static char *find_slurmstepd(void)
{
    char directories[] = SR_SYSTEM_PATH;
    for (char *rest = directories + strlen("PATH="); rest;) {
        SR_FREE char *link = sr_format("%s/slurmd", strsep(&rest, ":"));
        SR_FREE char *slurmd = link ? realpath(link, NULL) : NULL;
        if (slurmd)
            return sr_format("%s/slurmstepd", dirname(slurmd));
    }
    return NULL;
}

/* slurmd would log an error if it could not write them. */
static void discard_settings(void)
{
    char settings[BUFSIZ];
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, SETTINGS_WAIT_MS) > 0 &&
           read(STDIN_FILENO, settings, sizeof(settings)) > 0)
        continue;
}

/* As the plugin's own hook, this never fails, since that would drain the node. */
static int run_epilog(uint32_t job_id)
{
    struct sr_error err;
    SR_STRV struct sr_strv reply = {0};
    if (sr_step_call_with_retries("job-end", job_id, &(struct sr_strv){0}, &reply, &err) < 0) {
        sr_log_start("sregion-slurmstepd");
        sr_log(LOG_ERR, "job %u: cannot send its output home: %s", job_id, err.text);
    }
    discard_settings();
    return EXIT_SUCCESS;
}

static const char usage[] =
    "Usage: sregion-slurmstepd\n"
    "Sees that slurmstepd will load sregion's plugin, and becomes it. slurmd runs this.\n";

int main(int argc, char **argv)
{
    struct sr_error err;
    if (argc > 1 && sr_usage_answered(argv, usage))
        return EXIT_SUCCESS;
    /* Slurm has other uses for the program, which load no plugins. */
    bool loads_plugins = argc == 1 || sr_equal(argv[1], "spank");
    bool is_alone = false;
    bool may_go_on = !loads_plugins || sr_plugin_restore(&is_alone, &err) == 0;
    uint32_t job_id = strtoul(getenv("SLURM_JOB_ID") ?: "0", NULL, 10);
    if (is_alone && argc == 3 && sr_equal(argv[2], "epilog") && job_id)
        return run_epilog(job_id);
    SR_FREE char *program = may_go_on ? find_slurmstepd() : NULL;
    if (may_go_on && !program)
        sr_error_set(&err, "cannot find slurmd in the PATH");
    if (program) {
        argv[0] = program;
        execv(program, argv);
        sr_error_set(&err, "cannot run \"%s\": %m", program);
    }
    sr_log_start("sregion-slurmstepd");
    sr_log(LOG_ERR, "a step is refused: %s", err.text);
    return EXIT_FAILURE;
}
