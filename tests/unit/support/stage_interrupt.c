/* Catches a child's system calls with a seccomp listener, so as to interrupt a pass at a chosen
 * one. */
#include "tests/unit/support/stage_interrupt.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { LISTENER = 200, TIMEOUT_MS = 60000 };

static const int changing_calls[] = {
    SYS_write,     SYS_writev, SYS_pwrite64, SYS_sendfile,  SYS_ftruncate, SYS_fsync,
    SYS_renameat2, SYS_linkat, SYS_unlinkat, SYS_mkdirat,   SYS_symlinkat, SYS_fchmod,
    SYS_fchmodat,  SYS_fchown, SYS_fchownat, SYS_utimensat,
#ifdef SYS_renameat
    SYS_renameat,
#endif
#ifdef SYS_rename
    SYS_rename,
#endif
};

static int install_filter(void)
{
    enum { CALLS = SR_COUNT(changing_calls) };
    struct sock_filter code[CALLS + 6] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        /* An open counts only if it may create. */
        [CALLS + 1] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 2),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    for (int i = 0; i < CALLS; i++)
        code[i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, changing_calls[i],
                                                   CALLS + 3 - i, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){SR_COUNT(code), code});
}

static _Noreturn void run_child(struct job *job, bool is_final)
{
    job->plan.is_final = is_final;
    int listener = install_filter();
    if (dup2(listener, LISTENER) < 0 || raise(SIGSTOP) != 0)
        abort();
    /* With a listener of its own, it would wait for ever after a failed test. */
    close(listener);
    close(LISTENER);
    _exit(deliver_by_route(job) == 0 ? 0 : 2);
}

/* Returns false once the child has ended. */
static bool next_call(int listener, int process, struct seccomp_notif *call)
{
    struct pollfd waits[] = {{listener, POLLIN, 0}, {process, POLLIN, 0}};
    *call = (struct seccomp_notif){0};
    assert_true(poll(waits, SR_COUNT(waits), TIMEOUT_MS) > 0);
    if (waits[1].revents || !(waits[0].revents & POLLIN))
        return false;
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, call) == 0 ||
           next_call(listener, process, call);
}

static void answer(int listener, const struct seccomp_notif *call, int error)
{
    struct seccomp_notif_resp response = {
        .id = call->id, .error = -error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    /* The caller may have been killed since. */
    assert_true(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0 || errno == ENOENT);
}

/* Returns whether the point was reached. In a stream, that may be in the receiver. */
static bool supervise(pid_t child, const struct interruption *how)
{
    SR_CLOSE int process = (int)syscall(SYS_pidfd_open, child, 0);
    SR_CLOSE int listener = (int)syscall(SYS_pidfd_getfd, process, LISTENER, 0);
    int count = 0;
    assert_return_code(listener, errno);
    kill(child, SIGCONT);
    for (struct seccomp_notif call; next_call(listener, process, &call);) {
        bool is_refused = how->like_nfs && call.data.nr == SYS_renameat2 && call.data.args[4];
        bool is_other = how->only_call && call.data.nr != how->only_call;
        if (is_refused || is_other || ++count != how->point) {
            answer(listener, &call, is_refused ? EINVAL : 0);
            continue;
        }
        if (how->meanwhile)
            how->meanwhile();
        if (how->error || how->goes_on)
            answer(listener, &call, how->error);
        else
            assert_return_code(kill((pid_t)call.pid, SIGKILL), errno);
    }
    return count >= how->point;
}

enum ending interrupt_pass(struct job *job, struct interruption how)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        run_child(job, how.is_final);
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    bool was_reached = supervise(child, &how);
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return KILLED;
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) != 1);
    assert_true(was_reached || status == 0);
    return !was_reached ? NOT_REACHED : status == 0 ? SUCCEEDED : FAILED;
}
