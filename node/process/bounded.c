/* Runs a function in a forked child with its own session, captures what that prints, and kills
 * it at the deadline. */
#include "node/process/bounded.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/signals.h"
#include "lib/util/spawn.h"

enum { MESSAGES_LIMIT = 8192, REAP_MS = 500 };

struct verdict {
    bool has_succeeded;
    struct sr_error error;
};

static void end_group(int number)
{
    (void)number;
    kill(0, SIGKILL);
}

static _Noreturn void be_child(struct sr_bounded call, int output, struct verdict *verdict)
{
    static char *plain[] = {(char *)SR_SYSTEM_PATH, NULL};
    struct sr_error cause;
    sr_unblock_signals();
    /* With no terminal, no helper asks for a password. None outlives our caller either. */
    if (setsid() < 0 || signal(SIGTERM, end_group) == SIG_ERR ||
        prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0 || dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0)
        _exit(1);
    closefrom(STDERR_FILENO + 1);
    environ = plain;
    if (call.work(call.context, &cause) == 0)
        verdict->has_succeeded = true;
    else
        verdict->error = cause;
    _exit(0);
}

static char *first_messages(int output)
{
    char *text = calloc(1, MESSAGES_LIMIT + 1);
    ssize_t length = text ? pread(output, text, MESSAGES_LIMIT, 0) : 0;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static int await(pid_t child, int64_t deadline, const struct verdict *verdict, struct sr_error *err)
{
    if (!sr_child_ends_by(child, deadline, NULL)) {
        /* It has no group of its own until it has run. */
        kill(child, SIGKILL);
        kill(-child, SIGKILL);
        sr_child_ends_by(child, sr_now_ms() + REAP_MS, NULL);
        sr_error_set(err, "no answer in time");
        return SR_TIMED_OUT;
    }
    if (verdict->has_succeeded)
        return 0;
    *err = verdict->error;
    return -1;
}

int sr_run_bounded(struct sr_bounded call, char **messages, struct sr_error *err)
{
    SR_CLOSE int output = memfd_create("words", MFD_CLOEXEC);
    struct verdict *verdict = output < 0 ? MAP_FAILED
                                         : mmap(NULL, sizeof(*verdict), PROT_READ | PROT_WRITE,
                                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (verdict == MAP_FAILED)
        return sr_fail(err, "cannot start a process: %m");
    sr_error_set(&verdict->error, "its process was killed");
    /* Or the child, when libmount flushes its streams, would print what we have buffered. */
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        be_child(call, output, verdict);
    int result = child < 0 ? sr_fail(err, "cannot start a process: %m")
                           : await(child, call.deadline, verdict, err);
    munmap(verdict, sizeof(*verdict));
    if (messages)
        *messages = first_messages(output);
    return result;
}
