/* The socket is in the abstract namespace, since finding a directory would take the config. Anybody
 * can use such a name, so each end checks the other's user. */
#include "lib/job/ready_call.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/util/cleanup.h"

static int open_socket(const char *cluster, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *any = (const struct sockaddr *)&address;
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "sregion-ready/%s", cluster);
    SR_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (listens ? bind(fd, any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0
                           : connect(fd, any, sizeof(address)) < 0))
        return -1;
    return sr_take_fd(&fd);
}

static bool has_trusted_peer(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

int sr_ready_listen(const char *cluster)
{
    return open_socket(cluster, true);
}

int sr_ready_accept(int listener)
{
    SR_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    return fd >= 0 && has_trusted_peer(fd) ? sr_take_fd(&fd) : -1;
}

/* After the shutdown a late answer fails, so only one side records the job's events. */
bool sr_ready_ask(const char *cluster, char *const *variables)
{
    char question[SR_READY_CALL_BYTES], *end = question;
    for (; *variables; variables++)
        if (!(end = memccpy(end, *variables, '\0', question + sizeof(question) - end)))
            return false;
    SR_CLOSE int fd = open_socket(cluster, false);
    if (fd < 0 || !has_trusted_peer(fd) || send(fd, question, end - question, MSG_NOSIGNAL) < 0)
        return false;
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, SR_READY_CALL_MS) <= 0)
        shutdown(fd, SHUT_RD);
    return recv(fd, &(char){0}, 1, 0) == 1;
}
