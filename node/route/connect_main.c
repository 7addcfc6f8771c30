/* sregion-connect: runs sregion-receive through ssh, if that is likely to work and will not burden
 * the host. It runs as the job's user, and is a program of its own so that it has nothing of
 * root's in its memory when it reads the user's files. */
#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>

#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/text.h"
#include "lib/util/usage.h"
#include "node/route/attempt.h"
#include "node/route/failures.h"
#include "node/route/ssh.h"
#include "node/route/turns.h"
#include "node/route/user_key.h"
#include "node/stream/room.h"

/* After this long, the next address is left to the next job. */
enum { NEXT_ADDRESS_MS = 1500 };

struct login {
    const char *named_host; /* or NULL, for the submit host */
    struct sr_submit_host submit_host;
    const char *receiver;
    const char *home;
    char *key;
    struct sr_error why_no_key;
    struct sr_turn turn;
    struct sr_failures failures;
    struct sr_attempt attempt;
};

static int build_command(const struct login *login, const char *address, struct sr_strv *argv)
{
    static const char *const alone[] = {"-oControlPath=none", NULL};
    if ((login->named_host
             ? sr_ssh_to_named_host(argv, address, alone)
             : sr_ssh_to_submit_host(argv, &login->submit_host, address, login->key)) < 0)
        return -1;
    return sr_strv_take(argv, sr_format("%s " SR_IF_ROOM_OPTION, login->receiver));
}

static int try_address(struct login *login, const char *address, struct sr_error *err)
{
    SR_STRV struct sr_strv argv = {0};
    struct sr_attempt *attempt = &login->attempt;
    *attempt = (struct sr_attempt){.missed_host = true};
    if (sr_failures_check(&login->failures, address, err) < 0)
        return -1;
    if (build_command(login, address, &argv) < 0)
        return sr_fail(err, "cannot prepare ssh: %m");
    sr_write_all(STDERR_FILENO, "", 1); /* as the receiver shows that it is not stuck */
    if (sr_attempt_log_in(attempt, argv.items, err) == 0)
        return 0;
    if (attempt->pause_seconds)
        sr_failures_add(&login->failures, attempt->missed_host ? address : SR_ANY_ADDRESS,
                        attempt->pause_seconds, err->text);
    return sr_fail_within(err, "the login to %s failed", login->failures.host);
}

static int try_addresses(struct login *login, struct sr_error *err)
{
    if (login->named_host)
        return try_address(login, login->named_host, err);
    const struct sr_submit_host *host = &login->submit_host;
    int64_t until = sr_now_ms() + NEXT_ADDRESS_MS;
    for (size_t i = 0; i < host->address_count; i++) {
        if (try_address(login, inet_ntoa(host->addresses[i]), err) == 0)
            return 0;
        if (!login->attempt.missed_host || sr_now_ms() > until)
            break;
    }
    return -1;
}

static void *find_key(void *context)
{
    struct login *login = context;
    if (!login->named_host)
        login->key = sr_user_key_find(login->home, &login->why_no_key);
    return NULL;
}

/* The failures are read during the turn. Those of the turn's last holder are then there, and NFS
 * has just seen their directory change, so it does not answer from its cache. */
static int take_turn(struct login *login, struct sr_error *err)
{
    if (sr_turn_take_of_user(&login->turn, login->home, login->failures.host, err) < 0)
        return -1;
    sr_failures_load(&login->failures);
    return 0;
}

/* The key and the turn each take a few round trips, so they are got side by side. But a user
 * without a key gets no directory at home. */
static int prepare(struct login *login, struct sr_error *err)
{
    pthread_t finder;
    if ((errno = pthread_create(&finder, NULL, find_key, login)))
        return sr_fail(err, "cannot start a thread: %m");
    int result = take_turn(login, err);
    pthread_join(finder, NULL);
    if (!login->named_host && !login->key)
        return sr_fail(err, "%s", login->why_no_key.text);
    if (result == 0 || !login->turn.lacks_directory)
        return result;
    return sr_turn_make_directory(login->home, err) < 0 ? -1 : take_turn(login, err);
}

static int log_in(struct login *login, struct sr_error *err)
{
    const struct passwd *user = getpwuid(getuid());
    if (!user)
        return sr_fail(err, "the node does not know uid %u", getuid());
    login->home = login->failures.home = user->pw_dir;
    login->failures.host = login->named_host ?: login->submit_host.name;
    if (sr_turn_take_of_node(&login->turn, err) < 0 || prepare(login, err) < 0)
        return -1;
    return try_addresses(login, err);
}

/* The node reaches the controller, so the host's address on that network is the likeliest. */
static void sort_addresses(struct sr_submit_host *host, const char *controllers)
{
    struct addrinfo *found;
    SR_FREE char *name = strndup(controllers, strcspn(controllers, ":,"));
    if (host->address_count < 2 || !name ||
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return;
    sr_submit_host_sort_addresses(host, ((struct sockaddr_in *)found->ai_addr)->sin_addr);
    freeaddrinfo(found);
}

static int describe_host(struct login *login, char **argv, struct sr_error *err)
{
    if (sr_equal(argv[1], "host")) {
        login->named_host = argv[2];
        login->receiver = argv[3];
        return 0;
    }
    if (sr_submit_host_parse(getenv(SR_SUBMIT_HOST_VARIABLE), &login->submit_host, err) < 0)
        return -1;
    sort_addresses(&login->submit_host, argv[2]);
    login->receiver = argv[3] ?: login->submit_host.receiver;
    return 0;
}

static const char usage[] = "Usage: sregion-connect host HOST RECEIVER\n"
                            "       sregion-connect auto CONTROLLER [RECEIVER]\n"
                            "Opens a job's stream to sregion-receive. A node starts it.\n";

int main(int argc, char **argv)
{
    static struct login login = {.turn = SR_NO_TURN};
    struct sr_error err;
    if (sr_usage_answered(argv, usage))
        return EXIT_SUCCESS;
    if (!(argc == 4 && sr_equal(argv[1], "host")) &&
        !((argc == 3 || argc == 4) && sr_equal(argv[1], "auto"))) {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int result = describe_host(&login, argv, &err) < 0 ? -1 : log_in(&login, &err);
    sr_turn_give_back(&login.turn);
    if (result < 0) {
        fprintf(stderr, "%s\n", err.text);
        return EXIT_FAILURE;
    }
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    return sr_attempt_finish(&login.attempt);
}
