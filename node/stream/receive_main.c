/* sregion-receive: the home side of the stream route. A node starts it through ssh. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sysexits.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "lib/util/usage.h"
#include "node/fs/user.h"
#include "node/process/progress.h"
#include "node/stage/append.h"
#include "node/stream/receiver.h"
#include "node/stream/room.h"

enum { TICK_MS = 1000, SILENCE_MS = 1000 };

_Noreturn void sr_receiver_quit(struct sr_receiver *receiver, const char *problem)
{
    sr_wire_break(receiver->wire, problem);
    fprintf(stderr, "sregion-receive: %s\n", sr_wire_problem(receiver->wire));
    _exit(EXIT_FAILURE);
}

/* A node that has gone silent may have lost us, and then needs the journal for its next pass. */
static int wait_for_node(void *context, int fd, short events)
{
    const struct sr_receiver *receiver = context;
    struct pollfd ready = {fd, events, 0};
    struct stat before, after;
    if (poll(&ready, 1, receiver->journal < 0 ? -1 : SILENCE_MS) != 0)
        return 0;
    if (fstat(receiver->journal, &before) < 0 ||
        sr_lock_whole_file(receiver->journal, F_UNLCK) < 0 ||
        TEMP_FAILURE_RETRY(poll(&ready, 1, -1)) < 0 ||
        sr_lock_whole_file(receiver->journal, F_WRLCK) < 0 || fstat(receiver->journal, &after) < 0)
        return -1;
    errno = ECANCELED;
    return after.st_nlink > 0 && after.st_size == before.st_size ? 0 : -1;
}

/* Lets the node tell long work from a file server that hangs. */
static void *show_progress(void *unused)
{
    for (unsigned long seen = 0;; seen = *sr_progress_counter) {
        sr_sleep_ms(TICK_MS);
        if (*sr_progress_counter != seen && write(STDERR_FILENO, "", 1) < 0 && errno == EPIPE)
            return unused;
    }
}

/* A directory of the same name on another disk would take the output, and nobody would know. */
static int check_hello(const struct sr_message *hello, const char *home, struct sr_error *err)
{
    struct stat status;
    if (hello->numbers[0] != SR_STREAM_VERSION)
        return sr_fail(err,
                       "the node speaks version %lld of the stream, and this host %d; install "
                       "the same sregion on both",
                       (long long)hello->numbers[0], SR_STREAM_VERSION);
    if (hello->numbers[1] != geteuid())
        return sr_fail(err, "the user has another uid on this host");
    if (stat(home, &status) < 0)
        return sr_fail(err, "cannot find \"%s\" on this host: %m", home);
    if (*home != '/' || (int64_t)status.st_ino != hello->numbers[2] ||
        status.st_uid != hello->numbers[3])
        return sr_fail(err, "\"%s\" on this host is not the directory that the node sees", home);
    return 0;
}

static void serve(struct sr_receiver *receiver, const struct sr_message *hello)
{
    struct sr_error err;
    if (!sr_wire_expect(receiver->wire, hello, "sregion"))
        sr_receiver_quit(receiver, NULL);
    SR_FREE char *home = receiver->destination = strdup(sr_message_text(hello, 1));
    if ((home ? check_hello(hello, home, &err) : sr_fail_memory(&err)) < 0)
        sr_receiver_quit(receiver, err.text);
    if (sr_equal(sr_message_text(hello, 0), "deliver"))
        sr_receive_pass(receiver);
    else if (sr_equal(sr_message_text(hello, 0), "fetch"))
        sr_receive_fetch(receiver);
    else if (sr_equal(sr_message_text(hello, 0), "files"))
        sr_receive_files(receiver);
    else
        sr_receiver_quit(receiver, "the request is unknown");
    if (sr_wire_flush(receiver->wire) < 0)
        sr_receiver_quit(receiver, NULL);
}

static const char usage[] = "Usage: sregion-receive [" SR_IF_ROOM_OPTION "]\n"
                            "Takes a job's output from a node, which starts it through ssh.\n";

int main(int argc, char **argv)
{
    static atomic_ulong progress;
    struct sr_receiver receiver = {.journal = -1};
    pthread_t ticker;
    if (sr_usage_answered(argv, usage))
        return EXIT_SUCCESS;
    bool asks_for_room = argc == 2 && sr_equal(argv[1], SR_IF_ROOM_OPTION);
    if ((argc > 1 && !asks_for_room) || isatty(STDIN_FILENO)) {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    if (asks_for_room && !sr_room_take()) {
        fputs("sregion-receive: this host has as many streams as it can take\n", stderr);
        return EX_TEMPFAIL;
    }
    umask(022); /* as on a node */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sr_user_select_self();
    sr_progress_counter = &progress;
    SR_WIRE struct sr_wire *wire = receiver.wire =
        sr_wire_open(STDIN_FILENO, STDOUT_FILENO, wait_for_node, &receiver);
    const char *problem = wire ? sr_wire_problem(wire) : NULL;
    if (!wire || problem || (errno = pthread_create(&ticker, NULL, show_progress, NULL))) {
        fprintf(stderr, "sregion-receive: cannot start: %s\n", problem ?: strerror(errno));
        return EXIT_FAILURE;
    }
    /* sregion-connect waits for this sign that its login has worked. */
    if (asks_for_room && write(STDERR_FILENO, "", 1) < 0)
        return EXIT_FAILURE;
    const struct sr_message *hello = sr_wire_receive(wire);
    do
        serve(&receiver, hello);
    while (*(hello = sr_wire_receive(wire))->verb);
    return EXIT_SUCCESS;
}
