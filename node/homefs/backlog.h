/* The changes that are on their way home, and the order in which they get there.
 *
 * Creating or closing a file is an event. Events reach home one after the other, and no change gets
 * there before an earlier event, so any file can be a flag. Between events, open files are sent
 * side by side.
 *
 * Call all of these with the daemon's lock, which the waits give up meanwhile. A wait fails with
 * home's error if an attempt to send what it waits for fails. The changes stay, and are tried
 * again. */
#pragma once

#include "node/homefs/queue.h"

/* For a change that is in the log. */
int sr_backlog_add(struct sr_spooled *file, const struct sr_file_change *change);

/* Waits until the backlog can take so many bytes more. Returns 1 if not even an empty one can. */
int sr_backlog_await_room(size_t length, bool is_append);

/* Waits until all that was created or closed so far is at home. */
int sr_backlog_await_events(void);
/* The same for the changes to one file, which may be NULL, and to all files. */
int sr_backlog_await_file(struct sr_spooled *file);
int sr_backlog_await_all(void);

/* If the file is closed, and is what home refuses, calls `remove` without the lock. When that
 * works, the file's changes are dropped. Returns its result, or else `refusal`. */
int sr_backlog_remove_refused(struct sr_spooled *file, int (*remove)(void *), void *context,
                              int refusal);
