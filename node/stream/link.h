/* A node's connection to sregion-receive. The receiver runs as the user, so nothing that comes
 * back is trusted. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "node/stream/wire.h"

struct sr_route {
    /* In a child that is the user, becomes ssh or sregion-connect. NULL for the mount route. */
    void (*exec)(const void *context);
    const void *context;
    const char *submit_host;  /* for its environment; may be NULL */
    int64_t min_files;        /* fewer are not worth a login */
    char directory[PATH_MAX]; /* where it starts, if the user can enter it */
    /* Work on the mount, for a child process to do beside the login and the files. It ends before
     * the markers. Gets the plan's context; may be NULL. */
    void (*meanwhile)(void *context);
    bool has_delivered;
    bool has_failed; /* so the mount was used */
    struct sr_error failure;
};

struct sr_link {
    struct sr_wire *wire;
    pid_t child;
    int socket;
    int errors; /* its standard error */
    off_t errors_seen;
    int64_t deadline; /* for the receiver's first answer, or 0 */
};

#define SR_NO_LINK                 \
    {                              \
        .socket = -1, .errors = -1 \
    }

/* In a child of root's: becomes the user, and then the route's command. */
_Noreturn void sr_link_become_command(const struct sr_route *route, uid_t uid, gid_t gid);
/* Starts the route's command, unless it runs already. */
int sr_link_start(struct sr_link *link, struct sr_route *route);
/* Also names the directory to work in. Returns -1 if that cannot be seen through the mount, or
 * with the route's failure set. */
int sr_link_open(struct sr_link *link, struct sr_route *route, const char *request,
                 const char *home);
/* Waits for the receiver to accept the request. */
bool sr_link_is_ready(struct sr_link *link);
/* The last line before `end` in a file that a route's command has printed to, or NULL. */
char *sr_last_error_line(int errors, off_t end);
/* Sets the route's failure from the wire's problem, or from what the command printed. */
void sr_link_blame(struct sr_link *link, struct sr_route *route);
void sr_link_close(struct sr_link *link);
#define SR_LINK SR_CLEANUP(sr_link_close)
