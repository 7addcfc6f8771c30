/* Adds a local file's new bytes to a file at home: exactly once, whoever else is adding too. */
#pragma once

#include "node/stage/ledger.h"

/* Sends the bytes from entry->offset to `end`, and saves the entry. `home` is open for reading
 * and appending. An attempt that was killed half-way is finished, not repeated. */
int sr_append_home(struct sr_ledger *ledger, struct sr_entry *entry, int local, int64_t end,
                   int home, struct sr_error *err);

/* Notes that the bytes before `offset` need no sending. */
void sr_set_offset(struct sr_entry *entry, int local, int64_t offset);

/* False if the file has been cut or written over since then. */
bool sr_continues_from_offset(const struct sr_entry *entry, int local);

/* Waits for a lock of this type, or gives one up. A file system without locks counts as locked.
 * With the lock, the file's size is the server's. After an error, closing `fd` gives it up. */
int sr_lock_whole_file(int fd, short type);

/* Takes the write lock if it can be had within a second, and otherwise returns 1. */
int sr_lock_briefly(int fd);

/* Whether any program but sregion holds a lock on the file. */
bool sr_is_locked_by_program(int fd);
