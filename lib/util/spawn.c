/* Forks and executes a command, collects its output, and kills it at its deadline. */
#include "lib/util/spawn.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/signals.h"
#include "lib/util/text.h"

enum { OUTPUT_LIMIT = 1 << 20, CANNOT_RUN = 127, WAIT_STEP_MS = 5 };

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sr_unblock_signals();
}

static int become(const struct sr_command *command)
{
    if (!command->as_user)
        return 0;
    return setgroups(0, NULL) < 0 || setgid(command->gid) < 0 ? -1 : setuid(command->uid);
}

_Noreturn void sr_command_exec(const struct sr_command *command, int output_fd)
{
    static const char *const plain[] = {SR_SYSTEM_PATH, NULL};
    reset_signals();
    if (dup2(output_fd, STDOUT_FILENO) >= 0 && dup2(output_fd, STDERR_FILENO) >= 0 &&
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 && become(command) == 0) {
        closefrom(STDERR_FILENO + 1);
        environ = (char **)(command->environment ? command->environment : plain);
        execvp(command->argv[0], (char *const *)command->argv);
    }
    dprintf(STDERR_FILENO, "%m");
    _exit(CANNOT_RUN);
}

bool sr_child_ends_by(pid_t child, int64_t deadline, int *status)
{
    while (waitpid(child, status, WNOHANG) == 0) {
        if (sr_now_ms() >= deadline)
            return false;
        sr_sleep_ms(WAIT_STEP_MS);
    }
    return true;
}

/* Returns the wait status, or -1. */
static int wait_for(pid_t child, int64_t timeout_ms)
{
    int status = -1;
    if (!timeout_ms) {
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    } else if (!sr_child_ends_by(child, sr_now_ms() + timeout_ms, &status)) {
        kill(-child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
        errno = ETIMEDOUT;
    }
    return status;
}

static char *read_output(int fd)
{
    size_t length = 0;
    char *text = sr_file_read_back(fd, OUTPUT_LIMIT, &length);
    while (text && length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text ? text : strdup("");
}

int sr_command_run(const struct sr_command *command, char **output, struct sr_error *err)
{
    const char *name = command->argv[0];
    /* A file, not a pipe: a daemon that keeps it open must not keep us waiting. */
    SR_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
    pid_t child = output_fd < 0 ? -1 : fork();
    if (child < 0)
        return sr_fail(err, "cannot start %s: %m", name);
    if (child == 0) {
        setpgid(0, 0);
        sr_command_exec(command, output_fd);
    }
    int status = wait_for(child, command->timeout_ms);
    if (status < 0)
        return sr_fail(err, "%s did not finish: %m", name);
    SR_FREE char *text = read_output(output_fd);
    if (!text)
        return sr_fail_memory(err);
    if (WIFSIGNALED(status))
        sr_error_set(err, "%s was killed by signal %d", name, WTERMSIG(status));
    else if (status != 0)
        sr_error_set(err, "%s failed with status %d: %s", name, WEXITSTATUS(status), text);
    if (output)
        *output = SR_TAKE(text);
    return status == 0 ? 0 : -1;
}
