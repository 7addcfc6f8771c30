/* sregion-wait PROGRAM HOSTLIST is what a resume or suspend becomes once it has handed its nodes to
 * the leader (lib/power/leader.h). It reads the leader's answer on its standard input, and exits
 * as PROGRAM would have. It links only the C library, so it waits in a tenth of their memory. */
#include <fcntl.h>
#include <libgen.h>

#include "lib/util/cleanup.h"
#include "lib/util/usage.h"

static const char usage[] =
    "Usage: sregion-wait PROGRAM HOSTLIST\n"
    "Waits for the result of nodes that were handed over. Resume and suspend run this.\n";

static int start_again(char **command)
{
    SR_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null >= 0 && dup2(null, STDIN_FILENO) >= 0)
        execv(command[0], command);
    fprintf(stderr, "sregion-wait: cannot run \"%s\" again: %m\n", command[0]);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (sr_usage_answered(argv, usage))
        return EXIT_SUCCESS;
    if (argc != 3) {
        fputs(usage, stderr);
        return 2;
    }
    SR_FREE char *answer = NULL;
    ssize_t length = getline(&answer, &(size_t){0}, stdin);
    /* Without a whole line, the leader has died. */
    if (length <= 0 || answer[length - 1] != '\n')
        return start_again(argv + 1);
    if (length == 1)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s", basename(argv[1]), answer);
    return EXIT_FAILURE;
}
