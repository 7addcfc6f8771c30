/* An HTTP server on the loopback address that gives fixed replies, for what the simulator, being
 * honest, never sends. It answers token requests itself, with token-1, token-2 and so on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): scripts give the status first */
struct scripted_reply {
    int status;         /* 0 ends the script, whose last reply repeats; -1 hangs up */
    const char *body;   /* with ' for ", and @ for the server's URL */
    const char *header; /* likewise; or NULL */
    size_t padding;     /* blanks after the body */
    size_t withheld;    /* bytes that are announced, and never come */
    bool then_hangs_up; /* as is also how a reply without a length ends */
    bool lacks_length;
    bool drips; /* the withheld bytes come after all, some thousands a second */
};

#define SCRIPT(...) ((const struct scripted_reply[]){__VA_ARGS__, {0}})
#define REPLY(code, ...)              \
    {                                 \
        .status = (code), __VA_ARGS__ \
    }

struct scripted_server {
    pid_t pid;
    char *url;
    int log_fd;
};

void server_start(struct scripted_server *server, const struct scripted_reply *script);

/* How often the text occurs in the heads of the requests so far. Each connection adds "connect". */
int server_saw(const struct scripted_server *server, const char *text);

void server_stop(struct scripted_server *server);
