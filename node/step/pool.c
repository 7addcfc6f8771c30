/* Each child has a socket to the server. It gets connections through that, and sends a byte back
 * when it is free again. It ends when the server closes the socket. */
#include "node/step/pool.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/job/step_call.h"
#include "lib/util/fd_passing.h"
#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/fs/user.h"
#include "node/process/program.h"
#include "node/process/standby.h"
#include "node/process/title.h"

enum { KEPT_CHILDREN = 8, REQUEST_LIMIT = 4 << 20 };

/* In the server. A child that finds no place here ends after its call. */
static int children[KEPT_CHILDREN];
static size_t child_count;

/* In a child. */
static int caller = -1, server = -1;

/* Also in each process that a command forks. Or nobody would notice that the command was killed,
 * for as long as that process lives. */
static void hang_up(void)
{
    sr_closep(&caller);
    sr_closep(&server);
}

static void answer(uint32_t status)
{
    size_t length = 0;
    SR_FREE char *output =
        caller < 0 ? NULL : sr_file_read_back(STDOUT_FILENO, SR_CALL_OUTPUT_LIMIT, &length);
    struct iovec parts[] = {{&(struct sr_call_end){status, length}, sizeof(struct sr_call_end)},
                            {output, length}};
    if (!output ||
        sendmsg(caller, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) < 0)
        sr_closep(&caller);
}

bool sr_pool_leave(int delay_ms)
{
    answer(SR_CALL_SUCCEEDED);
    SR_CLOSE int connection = sr_take_fd(&caller);
    if (connection < 0 || poll(&(struct pollfd){.fd = connection}, 1, delay_ms) > 0 ||
        send(connection, &(char){SR_CALL_GOES_ON}, 1, MSG_NOSIGNAL) < 0)
        return false;
    sr_closep(&server);
    sr_standby_dismiss();
    return true;
}

static bool is_root(struct ucred *peer)
{
    return getsockopt(caller, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0 &&
           peer->uid == 0;
}

/* Another plugin may have given slurmstepd mounts of its own, which its job must see and no other
 * may. Returns 1 if this process had to change its namespace. */
static int take_mounts_of(pid_t peer, struct sr_error *err)
{
    struct stat own, other;
    SR_FREE char *path = sr_format("/proc/%d/ns/mnt", peer);
    SR_CLOSE int namespace = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (namespace < 0 || fstat(namespace, &other) < 0 || stat("/proc/self/ns/mnt", &own) < 0)
        return sr_fail(err, "cannot find the mount namespace of process %d: %m", peer);
    if (own.st_ino == other.st_ino)
        return 0;
    sr_standby_dismiss();
    if (setns(namespace, CLONE_NEWNS) < 0)
        return sr_fail(err, "cannot enter the mount namespace of process %d: %m", peer);
    return 1;
}

static int read_request(struct sr_strv *words)
{
    size_t length = 0;
    SR_FREE char *request = sr_file_read_fd(caller, REQUEST_LIMIT, &length);
    if (!request || length == 0 || request[length - 1] != '\0')
        return -1;
    for (const char *word = request; word < request + length; word += strlen(word) + 1)
        if (sr_strv_add(words, word) < 0)
            return -1;
    return 0;
}

/* What an earlier command has left running keeps the earlier file. */
static int capture_output(void)
{
    SR_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    return dup2(output, STDOUT_FILENO) < 0 ? -1 : dup2(output, STDERR_FILENO);
}

/* Returns whether the process may take another. */
static bool take_call(const struct sr_pool_setup *setup)
{
    struct sr_error err;
    SR_STRV struct sr_strv words = {0};
    struct ucred peer;
    if (!is_root(&peer) || capture_output() < 0 || read_request(&words) < 0 || !words.items ||
        send(caller, &(char){SR_CALL_TAKEN}, 1, MSG_NOSIGNAL) < 0)
        return false;
    sr_title_set("sregion-step", &words);
    sr_log_to_file(SR_NODE_LOG, &err); /* it may have been rotated */
    int moved = take_mounts_of(peer.pid, &err);
    int result = moved < 0 ? -1 : setup->handler(setup->config, words.items, &err);
    if (result < 0) {
        sr_log(LOG_ERR, "%s: %s", words.items[0], err.text);
        dprintf(STDERR_FILENO, "%s", err.text);
    }
    sr_title_set(SR_SERVER_NAME, &(struct sr_strv){0});
    bool is_free =
        result == 0 && !moved && sr_user_deselect() == 0 && send(server, "", 1, MSG_NOSIGNAL) > 0;
    answer(result < 0 ? SR_CALL_FAILED : SR_CALL_SUCCEEDED);
    sr_closep(&caller);
    return is_free;
}

static _Noreturn void be_child(const struct sr_pool_setup *setup, int connection, int to_server)
{
    for (size_t i = 0; i < SR_COUNT(setup->private_fds); i++)
        close(setup->private_fds[i]);
    while (child_count)
        close(children[--child_count]);
    server = to_server;
    if (setsid() < 0 || pthread_atfork(NULL, NULL, hang_up) != 0)
        _exit(EXIT_FAILURE);
    for (caller = connection; caller >= 0 && take_call(setup);) {
        sr_standby_prepare();
        sr_await_work(server, &caller, 1);
    }
    _exit(EXIT_SUCCESS);
}

/* Also forgets the children that have gone. */
static bool hand_to_free_child(int connection)
{
    for (size_t i = child_count; i-- > 0;) {
        ssize_t said = recv(children[i], &(char){0}, 1, MSG_DONTWAIT);
        if (said < 0 && errno == EAGAIN)
            continue;
        if (said > 0 && sr_send_fds(children[i], 0, &connection, 1, MSG_DONTWAIT) == 0)
            return true;
        close(children[i]);
        children[i] = children[--child_count];
    }
    return false;
}

int sr_pool_hand_over(const struct sr_pool_setup *setup, int connection)
{
    int ends[2];
    if (hand_to_free_child(connection))
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    SR_CLOSE int to_child = ends[0];
    SR_CLOSE int to_server = ends[1];
    pid_t child = fork();
    if (child == 0) {
        close(to_child);
        be_child(setup, connection, to_server);
    }
    if (child > 0 && child_count < KEPT_CHILDREN)
        children[child_count++] = sr_take_fd(&to_child);
    return child < 0 ? -1 : 0;
}
