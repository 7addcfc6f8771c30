/*
 * The sandbox's `azsim` program. Tests call a few of its commands several times a second, and
 * Python takes too long to start for that. So this carries out those itself, and passes all
 * others to the full command in contrib/azsim/__main__.py.
 */

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_PATH "/run/azsim.sock" /* also in azsim/client.py */
#define FULL_COMMAND "/opt/sandbox/lib/azsim-full"
#define SUCCESS "HTTP/1.0 200 "
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

/* Returns the JSON of the simulator's reply, or exits with the reason why there is none. */
static char *ask(const char *command, const char *arguments)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = SOCKET_PATH};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(1, "cannot reach the simulator at " SOCKET_PATH);
    dprintf(fd, "POST /%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", command, strlen(arguments),
            arguments);

    static char *reply;
    size_t size = 0;
    FILE *stream = fdopen(fd, "r");
    if (!stream || getdelim(&reply, &size, '\0', stream) < 0)
        errx(1, "the simulator did not answer");
    char *body = strstr(reply, "\r\n\r\n");
    body = body ? body + 4 : reply;
    if (strncmp(reply, SUCCESS, strlen(SUCCESS)) != 0)
        errx(1, "%s", body);
    return body;
}

/* argv is "azsim exec NODE COMMAND...". */
static void enter_machine(int argc, char **argv)
{
    char *arguments = NULL;
    if (asprintf(&arguments, "{\"node\": \"%s\"}", argv[2]) < 0)
        err(1, "cannot name the node");
    char *pid = ask("pid", arguments);
    free(arguments);
    char *options[] = {"nsenter", "--target", pid,     "--mount", "--uts",
                       "--ipc",   "--net",    "--pid", "--"};
    size_t count = sizeof(options) / sizeof(*options);
    char *command[count + argc - 2];
    memcpy(command, options, sizeof(options));
    memcpy(command + count, argv + 3, (argc - 2) * sizeof(*argv));
    execvp(command[0], command);
    err(1, "cannot run nsenter");
}

/* Whether the arguments are exactly these words, of which the last ones may be NULL. */
static bool is(char **argv, const char *first, const char *second, const char *third)
{
    const char *words[] = {first, second, third, NULL};
    size_t i = 0;
    while (words[i] && argv[i + 1] && !strcmp(words[i], argv[i + 1]))
        i++;
    return !words[i] && !argv[i + 1];
}

static int print_state(const char *arguments)
{
    return puts(ask("state", arguments)) < 0 || fflush(stdout) != 0;
}

int main(int argc, char **argv)
{
    if (!getenv("AZSIM_SOCKET")) {
        if (is(argv, "state", "--compact", NULL))
            return print_state("{}");
        if (is(argv, "state", "--compact", "--no-requests"))
            return print_state("{\"requests\": false}");
        if (is(argv, "clear", NULL, NULL)) {
            ask("clear", "{}");
            return 0;
        }
        if (argc > 3 && !strcmp(argv[1], "exec") && argv[2][0] != '-' && argv[3][0] != '-' &&
            !argv[2][strspn(argv[2], NAME_CHARACTERS)])
            enter_machine(argc, argv);
    }
    execv(FULL_COMMAND, argv);
    err(1, "cannot run " FULL_COMMAND);
}
