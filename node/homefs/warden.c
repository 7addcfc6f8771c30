/* Waits for orders, for its children's signals, and for the first byte on each daemon's stream. */
#include "node/homefs/warden.h"

#include <argz.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/util/fd_passing.h"
#include "lib/util/file.h"
#include "lib/util/grow.h"
#include "lib/util/signals.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/status.h"
#include "node/process/role_lock.h"
#include "node/process/title.h"
#include "node/stream/link.h"

enum { ORDER_BYTES = 256 << 10, STREAM_BUFFER = 1 << 20, IDLE_MS = 1000 };
enum { ORDERS_FD = STDIN_FILENO, NULL_FD, ANSWER_FD = SR_SOFTWARE_FD + 1 };
enum { ANSWER, NOTICES, SOFTWARE = NOTICES + SR_CONTROL_FD - STDERR_FILENO + 1, ORDER_FDS };

enum { STATE_DIR, UID, GID, SUBMIT_HOST, STREAM_COMMAND };

struct order {
    char *text;
    char **words;
    char **arguments; /* among the words */
    int argument_count;
    pid_t daemon;
    int stream; /* our end */
};

/* The orders of the daemons that may yet ask for their streams. */
static struct {
    struct order *items;
    size_t count;
} waiting;

static void order_clear(struct order *order)
{
    free(order->text);
    free(order->words);
    sr_closep(&order->stream);
}

static int answer(int fd, const char *text)
{
    return sr_write_all(fd, text, strlen(text) + 1);
}

static int unpack(struct order *order, const char *message, size_t length)
{
    size_t count = argz_count(message, length);
    if (!(order->text = malloc(length)) || !(order->words = calloc(count + 1, sizeof(char *))))
        return -1;
    argz_extract(memcpy(order->text, message, length), length, order->words);
    char **word = order->words + STREAM_COMMAND;
    while (**word)
        word++;
    *word = NULL;
    order->arguments = word + 1;
    order->argument_count = (int)(order->words + count - order->arguments);
    return 0;
}

/* /dev/null has the daemon's numbers in the warden, so no descriptor is in another's way. */
static void become_daemon(const struct order *order, const int *fds, int stream)
{
    struct sr_error err;
    setpgid(0, 0);
    dup2(NULL_FD, ORDERS_FD);
    for (int number = STDERR_FILENO; number <= SR_CONTROL_FD; number++)
        dup2(fds[NOTICES + number - STDERR_FILENO], number);
    dup2(stream, SR_STREAM_FD);
    dup2(fds[SOFTWARE], SR_SOFTWARE_FD);
    dup2(fds[ANSWER], ANSWER_FD);
    closefrom(ANSWER_FD + 1);
    bool has_lock = sr_role_lock_take(order->words[STATE_DIR], SR_DAEMON_LOCK_FILE, &err) >= 0;
    /* If the starter was killed, whoever cleans up after it may have looked for the lock already.
     */
    if (answer(ANSWER_FD, has_lock ? "" : err.text) < 0 || !has_lock)
        _exit(EXIT_FAILURE);
    close(ANSWER_FD);
    sr_title_set(order->arguments[0], &(struct sr_strv){.items = order->arguments + 1,
                                                        .count = order->argument_count - 1});
}

/* Returns as fork() does. */
static pid_t fork_daemon(struct order *order, const int *fds)
{
    int ends[] = {-1, -1};
    if (order->words[STREAM_COMMAND] && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){STREAM_BUFFER}, sizeof(int));
    order->stream = ends[1];
    order->daemon = fork();
    if (order->daemon == 0)
        become_daemon(order, fds, ends[0]);
    else
        sr_closep(&ends[0]);
    return order->daemon;
}

/* Returns true in the new daemon. */
static bool take_order(int *orders, struct order *order)
{
    static char message[ORDER_BYTES];
    int fds[ORDER_FDS];
    ssize_t length = sr_receive_with_fds(*orders, message, sizeof(message), fds, ORDER_FDS);
    *order = (struct order){.stream = -1};
    if (length <= 0) {
        dup2(NULL_FD, *orders);
        *orders = -1;
        return false;
    }
    if (unpack(order, message, length) < 0 || fork_daemon(order, fds) < 0) {
        struct sr_error err;
        sr_error_set(&err, "cannot start sregion-homefs: %m");
        answer(fds[ANSWER], err.text);
    } else if (order->daemon == 0) {
        return true;
    }
    for (size_t i = 0; i < ORDER_FDS; i++)
        sr_closep(&fds[i]);
    struct order *kept = order->stream >= 0 ? SR_GROW(&waiting) : NULL;
    if (kept)
        *kept = *order;
    else
        order_clear(order);
    return false;
}

static void exec_command(const void *context)
{
    char *const *argv = context;
    execv(argv[0], argv);
}

/* The daemon asks by writing its first message. The stream joins its group, to be killed with it.
 */
static void start_stream(const struct order *order)
{
    if (recv(order->stream, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) != 1 || fork() != 0)
        return;
    char *const *words = order->words;
    const char *path = sr_path_join(words[STATE_DIR], SR_STREAM_ERRORS_FILE);
    const char *program = sr_format("/proc/%d/exe", order->daemon); /* gone if it was killed */
    sr_unblock_signals();
    if (path && program && setpgid(0, order->daemon) == 0 && access(program, F_OK) == 0 &&
        dup2(order->stream, STDIN_FILENO) >= 0 && dup2(order->stream, STDOUT_FILENO) >= 0 &&
        dup2(open(path, O_WRONLY | O_CREAT, 0600), STDERR_FILENO) >= 0) {
        const struct sr_route route = {exec_command, words + STREAM_COMMAND, .directory = "/",
                                       .submit_host =
                                           *words[SUBMIT_HOST] ? words[SUBMIT_HOST] : NULL};
        sr_link_become_command(&route, strtoul(words[UID], NULL, 10),
                               strtoul(words[GID], NULL, 10));
    }
    _exit(EXIT_FAILURE);
}

/* Returns whether any is left. */
static bool tend_children(int signals)
{
    struct signalfd_siginfo notice;
    int status;
    pid_t child;
    if (signals >= 0 && read(signals, &notice, sizeof(notice)) < 0)
        return true;
    while ((child = waitpid(-1, &status, WUNTRACED | WNOHANG)) > 0)
        if (WIFSTOPPED(status))
            kill(child, SIGCONT);
    return child == 0;
}

/* Returns the descriptor for SIGCHLD. */
static int set_up(char **argv)
{
    struct sr_error err;
    sigset_t all, child;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int signals = signalfd(-1, &child, SFD_NONBLOCK);
    sr_title_make_room("/proc/self/exe", argv, &err);
    sr_title_set("sregion-warden", &(struct sr_strv){0});
    if (signals < 0 || setsid() < 0) {
        dprintf(STDERR_FILENO, "cannot start sregion-homefs: %m\n");
        _exit(EXIT_FAILURE);
    }
    dup2(NULL_FD, STDERR_FILENO);
    return signals;
}

char **sr_warden_serve(char **argv, int *argc)
{
    enum { SIGNALS, ORDERS, STREAMS };
    int signals = set_up(argv), orders = ORDERS_FD;
    /* Its starter may be slow to send the first order. */
    for (bool is_busy = true; is_busy || orders >= 0;) {
        struct pollfd events[STREAMS + waiting.count];
        events[SIGNALS] = (struct pollfd){signals, POLLIN, 0};
        events[ORDERS] = (struct pollfd){orders, POLLIN, 0};
        for (size_t i = 0; i < waiting.count; i++)
            events[STREAMS + i] = (struct pollfd){waiting.items[i].stream, POLLIN, 0};
        if (poll(events, STREAMS + waiting.count, is_busy ? -1 : IDLE_MS) == 0)
            break;
        for (size_t i = waiting.count; i-- > 0;) {
            if (!events[STREAMS + i].revents)
                continue;
            start_stream(&waiting.items[i]);
            order_clear(&waiting.items[i]);
            waiting.items[i] = waiting.items[--waiting.count];
        }
        static struct order order;
        if (events[ORDERS].revents && take_order(&orders, &order)) {
            *argc = order.argument_count;
            return order.arguments;
        }
        is_busy = tend_children(events[SIGNALS].revents ? signals : -1);
    }
    _exit(EXIT_SUCCESS);
}
