/* One run of ssh with the receiver, on this process's standard input and output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/util/error.h"

struct sr_attempt {
    pid_t ssh;
    int errors;
    /* After a failure: */
    int64_t pause_seconds; /* how long no job should try again; 0 if the fault is this node's */
    bool missed_host;      /* another address may do, and standard input is still unread */
};

/* Returns once the receiver runs, or ssh has ended. */
int sr_attempt_log_in(struct sr_attempt *attempt, char *const *argv, struct sr_error *err);

/* After a login: passes on ssh's standard error until it ends, and returns its status. */
int sr_attempt_finish(struct sr_attempt *attempt);
