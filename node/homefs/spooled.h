/* A file with changes in the spool, or with a handle that may add some, and a batch of those
 * changes on its way home. */
#pragma once

#include <errno.h>
#include <sys/queue.h>

#include "node/homefs/inodes.h"
#include "node/homefs/spool.h"

enum { SR_NOT_SPOOLED = 1 };
enum { SR_FOLLOW_MS = 500 }; /* between two batches of an open file */

struct sr_spooled {
    int slot_number;
    uint64_t serial;
    struct sr_slot slot; /* the sender's own while it is busy */
    char *path;
    struct sr_inode *inode; /* NULL in recovery, and once its name has gone to another's version */
    int fd;                 /* at home; -1 until it is there, or if the job only appends */
    int append_fd;
    int handles;
    int holds; /* by events and senders */
    int events;
    struct sr_event *last_event;

    struct {
        struct sr_file_change *items;
        size_t count;
    } changes;
    size_t first_unsent;
    size_t run_start; /* from here on, the changes are writes that follow each other in the file */
    uint64_t dirty_since; /* a position in the log */

    /* As the job sees it. Once the file is at home, only the size and the times count. */
    struct stat shown;
    bool has_unsent_mode;
    bool has_unsent_atime;
    bool has_changed;       /* since it was last closed */
    bool has_direct_change; /* which explains another size or mtime than the slot's */
    bool is_bypassed;    /* the job reads what it writes, which home's page cache serves better */
    bool is_plain;       /* new, small, written from front to back, and not tried yet */
    bool may_be_at_home; /* from a run that failed */
    bool is_gone;        /* somebody has removed it at home */

    bool is_busy;
    int64_t due_ms;
    int error;        /* of the last attempt to send, or 0 */
    uint64_t failure; /* that attempt's number among all that failed */

    TAILQ_ENTRY(sr_spooled) all, dirty;
};

static inline bool sr_is_unsent(const struct sr_spooled *file)
{
    return file && file->first_unsent < file->changes.count;
}

/* Whether a file that is written from front to back may have this change after the one before. */
static inline bool sr_is_plain_change(const struct sr_file_change *change)
{
    return change->kind == SR_WRITE ? change->offset == change[-1].size
                                    : change->kind == SR_CLOSED || change->kind == SR_SET_MODE ||
                                          change->kind == SR_SET_TIMES;
}

/* Either appends only, or no appends. */
struct sr_batch {
    struct sr_spooled *file;
    struct sr_file_change *changes; /* a copy, since the job goes on adding to the file's */
    size_t count;
    size_t bytes;
    bool appends;
    char *path;
    int fd;

    size_t first;    /* the last rewrite, which makes the data before it needless; or 0 */
    bool must_empty; /* the file at home, before the changes */
    enum { SR_SUM_NOTHING, SR_SUM_WRITES, SR_SUM_AT_HOME } summing; /* the last if they overlap */
    struct sr_checksums checksums;                                  /* afterwards */
    struct stat at_home; /* afterwards; all zeroes if the changes were dropped */
};

/* For a check of a batch's file. After ESTALE the sender would drop the batch, whereas its next try
 * sees that the file was replaced, and keeps it. */
static inline int sr_retry_if_stale(int result)
{
    return result == -ESTALE ? -EAGAIN : result;
}

static inline void sr_batch_clear(struct sr_batch *batch)
{
    free(SR_TAKE(batch->changes));
    free(SR_TAKE(batch->path));
}

#define SR_BATCH SR_CLEANUP(sr_batch_clear)
