/* Opens private files in the state directory, and takes locks between programs. A lock is one
 * byte of such a file, so a thousand locks need one descriptor. Closing it releases them, and so
 * does a crash. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/error.h"

/* Has a lock for each node, with the hash of its name as the key. */
#define SR_NODE_LOCKS "nodes.lock"

/* Makes the directory and the file if need be. Refuses a file that is not private to this user. */
int sr_state_open_file(const char *directory, const char *name, struct sr_error *err);

/* False only if someone else holds it: work goes on where locking is impossible, as on fd -1. */
bool sr_lock_try(int fd, uint64_t key);

/* Waits as a task. False at the deadline, or if the task is cancelled. */
bool sr_lock_wait(int fd, uint64_t key, int64_t deadline);

void sr_lock_release(int fd, uint64_t key);
