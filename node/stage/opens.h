/* How the job opened files for writing, as the appends ledger records it.
 *
 * Nothing in the job's tree tells `>>` from `>`, or a file from home that was changed from a new
 * one that took its name. So each open is noted before it goes ahead. */
#pragma once

#include "node/stage/changes.h"
#include "node/stage/ledger.h"

enum { SR_UNKNOWN_FLAGS = -1 };

struct sr_open {
    const char *path; /* in the tree */
    int fd;           /* the file, as the job sees it */
    long flags;
    mode_t mode; /* for a file that it creates, before the umask */
    mode_t umask;
};

/* As root. Threads may call it at once. */
int sr_note_open(struct sr_ledger *opens, int tree, const struct sr_open *open,
                 struct sr_error *err);

/* The record of the first time that the job opened this name for writing, or NULL. Its `home` has
 * the size and mtime of the file then, unless the job had made that file or moved it there. */
const struct sr_entry *sr_first_open(struct sr_ledger *opens, const char *path);

/* Whether the job has only ever opened this copy of home's file, and changed nothing. */
bool sr_is_untouched(struct sr_ledger *opens, const struct sr_change *change);

/* Whether the job made this file, under whatever name. */
bool sr_is_made_by_job(struct sr_ledger *opens, const struct sr_change *change);

/* The mode that the job asked for when it made this file or directory, before its umask. 0 if that
 * is not known, or if the job has changed the mode since. */
mode_t sr_requested_mode(struct sr_ledger *opens, const struct sr_change *change);
