/* Runs ssh, and learns from its standard error whether the login succeeded, or how it failed. */
#include "node/route/attempt.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/route/turns.h"

#define CANNOT_RUN "cannot run ssh"

enum { SSH_FAILED = 255, KEPT_BYTES = 4096, SOCKET_LOOK_MS = 30 };
enum { BUSY_SECONDS = 60, UNREACHABLE_SECONDS = 600, REFUSED_SECONDS = 3600 };

/* Any other failure counts as a refusal. */
static const struct symptom {
    const char *text;
    int64_t pause_seconds;
    bool missed_host;
} symptoms[] = {
    {CANNOT_RUN, 0, false},
    {"ssh: connect to host", UNREACHABLE_SECONDS, true},
    {"Host key verification failed", REFUSED_SECONDS, true},
    {"_exchange_identification", BUSY_SECONDS, false}, /* as beyond MaxStartups */
    {"during banner exchange", BUSY_SECONDS, false},
};

static int start(struct sr_attempt *attempt, char *const *argv)
{
    int ends[2];
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    attempt->errors = ends[0];
    if ((attempt->ssh = fork()) == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(ends[1], STDERR_FILENO) >= 0)
            execvp(argv[0], argv);
        dprintf(ends[1], CANNOT_RUN ": %m");
        _exit(SSH_FAILED);
    }
    sr_closep(&ends[1]);
    return attempt->ssh < 0 ? -1 : 0;
}

/* ssh turns Nagle's algorithm off only after the login, which so takes three round trips more. It
 * has no option for this, but its socket is its first descriptor. Returns whether to try again. */
static bool turn_off_nagle(pid_t ssh)
{
#ifdef SYS_pidfd_getfd
    SR_CLOSE int process = (int)syscall(SYS_pidfd_open, ssh, 0);
    SR_CLOSE int socket =
        process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO + 1, 0);
    if (socket < 0)
        return errno == EBADF;
    return setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0;
#else
    (void)ssh;
    return false;
#endif
}

static int reap(struct sr_attempt *attempt)
{
    int status = 0;
    sr_closep(&attempt->errors);
    TEMP_FAILURE_RETRY(waitpid(attempt->ssh, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : SSH_FAILED;
}

static int explain(struct sr_attempt *attempt, int status, char *text, struct sr_error *err)
{
    attempt->pause_seconds = status == EX_TEMPFAIL ? BUSY_SECONDS : REFUSED_SECONDS;
    for (size_t i = 0; i < SR_COUNT(symptoms) && status == SSH_FAILED; i++) {
        if (strstr(text, symptoms[i].text)) {
            attempt->pause_seconds = symptoms[i].pause_seconds;
            attempt->missed_host = symptoms[i].missed_host;
        }
    }
    const char *last = NULL;
    for (char *line; (line = strsep(&text, "\r\n"));)
        last = *line ? line : last;
    SR_FREE char *printable = last ? sr_printable(last) : NULL;
    return printable ? sr_fail(err, "%.300s", printable)
                     : sr_fail(err, "the login ended with status %d, and ran no receiver", status);
}

/* The receiver's first act is to write a NUL there. */
int sr_attempt_log_in(struct sr_attempt *attempt, char *const *argv, struct sr_error *err)
{
    char text[2 * KEPT_BYTES + 1];
    size_t length = 0;
    *attempt = (struct sr_attempt){.errors = -1};
    if (start(attempt, argv) < 0)
        return sr_fail(err, "cannot start ssh: %m");
    bool has_nagle = true;
    for (int64_t deadline = sr_now_ms() + SR_LOGIN_MS; sr_now_ms() < deadline;) {
        struct pollfd ready = {attempt->errors, POLLIN, 0};
        if (poll(&ready, 1, has_nagle ? SOCKET_LOOK_MS : (int)MAX(deadline - sr_now_ms(), 0)) <=
            0) {
            has_nagle = has_nagle && turn_off_nagle(attempt->ssh);
            continue;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(attempt->errors, text + length, KEPT_BYTES));
        if (got <= 0) {
            text[length] = '\0';
            return explain(attempt, reap(attempt), text, err);
        }
        const char *sign = memchr(text + length, '\0', got);
        length += got;
        if (sign) {
            sr_write_all(STDERR_FILENO, sign, text + length - sign);
            return 0;
        }
        if (length > KEPT_BYTES) {
            memmove(text, text + length - KEPT_BYTES, KEPT_BYTES);
            length = KEPT_BYTES;
        }
    }
    kill(attempt->ssh, SIGKILL);
    reap(attempt);
    attempt->pause_seconds = REFUSED_SECONDS; /* perhaps it waits for a second factor */
    return sr_fail(err, "the login took more than %d s", SR_LOGIN_MS / 1000);
}

int sr_attempt_finish(struct sr_attempt *attempt)
{
    char text[KEPT_BYTES];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(attempt->errors, text, sizeof(text)))) > 0;)
        sr_write_all(STDERR_FILENO, text, got);
    return reap(attempt);
}
