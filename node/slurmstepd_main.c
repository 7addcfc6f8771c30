/* sregion-slurmstepd: what slurmd starts in place of slurmstepd, and which then becomes that.
 * slurmstepd reads plugstack.conf anew each time, so only here can a node be sure that a step gets
 * our plugin. The descriptors and the environment are slurmd's business, and stay as they are. */
#include <libgen.h>

#include "lib/util/cleanup.h"
#include "lib/util/log.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "lib/util/usage.h"
#include "node/health/plugin.h"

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

static const char usage[] =
    "Usage: sregion-slurmstepd\n"
    "Sees that slurmstepd will load sregion's plugin, and becomes it. slurmd runs this.\n";

int main(int argc, char **argv)
{
    struct sr_error err = {"cannot find slurmd in the PATH"};
    if (argc > 1 && sr_usage_answered(argv, usage))
        return EXIT_SUCCESS;
    /* Slurm has other uses for the program, which load no plugins. */
    bool loads_plugins = argc == 1 || sr_equal(argv[1], "spank");
    SR_FREE char *program = find_slurmstepd();
    if (program && (!loads_plugins || sr_plugin_restore(&err) == 0)) {
        argv[0] = program;
        execv(program, argv);
        sr_error_set(&err, "cannot run \"%s\": %m", program);
    }
    sr_log_start("sregion-slurmstepd");
    sr_log(LOG_ERR, "a step is refused: %s", err.text);
    return EXIT_FAILURE;
}
