/* Stands in for sregion-homefs, and runs $HELD_DAEMON under a seccomp filter that hands each call
 * which changes a file to the test at $HELD_SOCKET. slow_home.py is the other side. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define CALL(name)        \
    {                     \
#name, SYS_##name \
    }
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static const struct {
    const char *name;
    int number;
} calls[] = {
    CALL(openat),    CALL(write),    CALL(pwrite64), CALL(pwritev),   CALL(pwritev2),
    CALL(ftruncate), CALL(fsync),    CALL(fchmod),   CALL(utimensat), CALL(renameat),
    CALL(renameat2), CALL(unlinkat), CALL(linkat),   CALL(mkdirat),   CALL(fdatasync),
};

enum { COUNT = sizeof(calls) / sizeof(*calls), FIRST_STEPS = 6 };

/* An open counts only if it may create. */
static int install_filter(void)
{
    struct sock_filter program[FIRST_STEPS + COUNT + 2] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 4),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT, 0, 1),
        RETURN(SECCOMP_RET_USER_NOTIF),
        RETURN(SECCOMP_RET_ALLOW),
        [FIRST_STEPS + COUNT] = RETURN(SECCOMP_RET_ALLOW),
        RETURN(SECCOMP_RET_USER_NOTIF),
    };
    for (int i = 0; i < COUNT; i++)
        program[FIRST_STEPS + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, COUNT - i, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &(struct sock_fprog){sizeof(program) / sizeof(*program), program});
}

/* The message names the calls, whose numbers depend on the machine. */
static int hand_over(int listener, const char *path)
{
    char names[COUNT * 32];
    size_t length = 0;
    for (int i = 0; i < COUNT; i++)
        length += snprintf(names + length, sizeof(names) - length, "%d %s\n", calls[i].number,
                           calls[i].name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(listener))];
    } control = {.room = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(listener)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &listener, sizeof(listener));
    const struct msghdr message = {.msg_name = &address,
                                   .msg_namelen = sizeof(address),
                                   .msg_iov = &(struct iovec){names, length},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof(control)};
    return (int)sendmsg(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), &message, 0);
}

int main(int argc, char **argv)
{
    const char *daemon = getenv("HELD_DAEMON"), *path = getenv("HELD_SOCKET");
    (void)argc;
    int listener = daemon && path ? install_filter() : -1;
    if (listener >= 0 && hand_over(listener, path) >= 0)
        execv(daemon, argv);
    /* Or perror() would wait for an answer from nobody. */
    if (listener >= 0)
        close(listener);
    perror("hold_calls");
    return EXIT_FAILURE;
}
