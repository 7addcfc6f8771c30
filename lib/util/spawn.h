/* Child programs: an argv, a clean environment and signal mask, a deadline, and no shell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/util/error.h"

#define SR_SYSTEM_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct sr_command {
    const char *const *argv;        /* argv[0] is looked up in the child's PATH */
    const char *const *environment; /* NULL: only SR_SYSTEM_PATH */
    int64_t timeout_ms;             /* 0: the program bounds itself */
    bool as_user;                   /* run with this uid and gid, and no other groups */
    uid_t uid;
    gid_t gid;
};

/* Runs the command to its end. What it printed goes to *output, unless that is NULL.
 * Any end but exit status 0 is a failure, whose text quotes what the command printed. */
int sr_command_run(const struct sr_command *command, char **output, struct sr_error *err);

/* For a child that the caller has forked and will look after: becomes the command. */
_Noreturn void sr_command_exec(const struct sr_command *command, int output_fd);

/* Reaps the child, or returns false at the deadline, on the clock of sr_now_ms(). `status` may be
 * NULL. */
bool sr_child_ends_by(pid_t child, int64_t deadline, int *status);
