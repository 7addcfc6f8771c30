/* Starts ssh as the job's user on a socket pair, greets the receiver, and keeps ssh's standard
 * error to explain a failure. */
#include "node/stream/link.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/job/submit_host.h"
#include "lib/util/clock.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "node/fs/user.h"
#include "node/process/progress.h"

enum { ANSWER_MS = 15000, LOOK_MS = 500, ERRORS_LIMIT = 4 << 20, QUOTED = 400 };
enum { SOCKET_BUFFER = 1 << 20, CANNOT_RUN = 127 };

/* Unlike other children, it keeps the user's groups, and our blocked signals: a job that is being
 * cancelled must not lose its quickest way home. */
void sr_link_become_command(const struct sr_route *route, uid_t uid, gid_t gid)
{
    static const char *const environment[] = {SR_SYSTEM_PATH, NULL};
    environ = (char **)environment;
    if (setgid(gid) == 0 && setuid(uid) == 0 &&
        (!route->submit_host || setenv(SR_SUBMIT_HOST_VARIABLE, route->submit_host, 1) == 0) &&
        (chdir(route->directory) == 0 || chdir("/") == 0)) {
        closefrom(STDERR_FILENO + 1);
        route->exec(route->context);
    }
    dprintf(STDERR_FILENO, "cannot run ssh: %m");
    _exit(CANNOT_RUN);
}

static _Noreturn void become_command(const struct sr_route *route, int socket, int errors)
{
    if (dup2(socket, STDIN_FILENO) >= 0 && dup2(socket, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0)
        sr_link_become_command(route, sr_user_uid(), sr_user_gid());
    _exit(CANNOT_RUN);
}

/* A busy receiver writes a NUL to its standard error now and then. */
static int wait_for_receiver(void *context, int fd, short events)
{
    struct sr_link *link = context;
    while (poll(&(struct pollfd){fd, events, 0}, 1, LOOK_MS) <= 0) {
        off_t errors_seen = lseek(link->errors, 0, SEEK_CUR);
        if (errors_seen > link->errors_seen) {
            link->errors_seen = errors_seen;
            link->deadline = link->deadline ? sr_now_ms() + ANSWER_MS : 0;
            sr_progress();
        }
        if (link->deadline && sr_now_ms() > link->deadline) {
            errno = ETIMEDOUT;
            return -1;
        }
        if (link->deadline)
            sr_progress();
    }
    return 0;
}

static int start_command(struct sr_link *link, const struct sr_route *route)
{
    int ends[2];
    link->errors = memfd_create("complaints", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (link->errors < 0 || ftruncate(link->errors, ERRORS_LIMIT) < 0 ||
        fcntl(link->errors, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    SR_CLOSE int theirs = ends[1];
    link->socket = ends[0];
    setsockopt(link->socket, SOL_SOCKET, SO_SNDBUFFORCE, &(int){SOCKET_BUFFER}, sizeof(int));
    signal(SIGPIPE, SIG_IGN);
    if ((link->child = fork()) == 0)
        become_command(route, theirs, link->errors);
    if (link->child > 0)
        link->wire = sr_wire_open(link->socket, link->socket, wait_for_receiver, link);
    return link->wire ? 0 : -1;
}

int sr_link_start(struct sr_link *link, struct sr_route *route)
{
    SR_AS_ROOT;
    if (link->wire || start_command(link, route) == 0)
        return 0;
    route->has_failed = true;
    return sr_fail(&route->failure, "cannot start ssh: %m");
}

static int stat_as_user(const char *path, struct stat *status)
{
    SR_AS_USER;
    return stat(path, status);
}

int sr_link_open(struct sr_link *link, struct sr_route *route, const char *request,
                 const char *home)
{
    struct stat status;
    if (sr_link_start(link, route) < 0 || stat_as_user(home, &status) < 0)
        return -1;
    link->deadline = sr_now_ms() + ANSWER_MS;
    sr_wire_greet(link->wire, request, home, sr_user_uid(), &status);
    return 0;
}

bool sr_link_is_ready(struct sr_link *link)
{
    bool is_ready = sr_wire_expect(link->wire, sr_wire_receive(link->wire), "ready");
    link->deadline = 0;
    return is_ready;
}

char *sr_last_error_line(int errors, off_t end)
{
    char text[QUOTED + 1];
    size_t length = 0;
    ssize_t got = pread(errors, text, QUOTED, end > QUOTED ? end - QUOTED : 0);
    for (ssize_t i = 0; i < got; i++)
        if (text[i] && text[i] != '\r')
            text[length++] = text[i];
    while (length > 0 && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    const char *line = strrchr(text, '\n');
    return length ? strdup(line ? line + 1 : text) : NULL;
}

void sr_link_blame(struct sr_link *link, struct sr_route *route)
{
    const char *problem = sr_wire_problem(link->wire);
    SR_FREE char *line = sr_last_error_line(link->errors, lseek(link->errors, 0, SEEK_CUR));
    SR_FREE char *printable = sr_printable(line ? line : problem ? problem : "it failed");
    route->has_failed = true;
    sr_error_set(&route->failure, "%s", printable ? printable : "out of memory");
}

void sr_link_close(struct sr_link *link)
{
    sr_wire_closep(&link->wire);
    sr_closep(&link->socket);
    sr_closep(&link->errors);
    if (link->child > 0) {
        kill(link->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(link->child, NULL, 0));
    }
    *link = (struct sr_link)SR_NO_LINK;
}
