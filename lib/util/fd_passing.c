/* Packs and unpacks an SCM_RIGHTS message. */
#include "lib/util/fd_passing.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(SR_MAX_PASSED_FDS * sizeof(int))];
};

int sr_send_with_fds(int socket, const void *data, size_t length, const int *fds, size_t count,
                     int flags)
{
    union control control = {.room = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
    const struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, length},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0};
    return sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int sr_send_fds(int socket, char byte, const int *fds, size_t count, int flags)
{
    return sr_send_with_fds(socket, &byte, 1, fds, count, flags);
}

ssize_t sr_receive_with_fds(int socket, void *data, size_t size, int *fds, size_t count)
{
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(count * sizeof(int))};
    memset(fds, -1, count * sizeof(int));
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (length > 0 && CMSG_FIRSTHDR(&message))
        memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return length;
}

int sr_receive_fds(int socket, int *fds, size_t count)
{
    unsigned char byte;
    return sr_receive_with_fds(socket, &byte, 1, fds, count) == 1 ? byte : -1;
}
