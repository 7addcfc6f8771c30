/* What has gone home so far, by path. It lets a delivery be repeated, resumed after a kill, and
 * tell its own earlier work from a change at home. docs/dev/staging-formats.md has the format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "lib/util/cleanup.h"
#include "lib/util/error.h"

/* One version of a file. All zeroes matches none. */
struct sr_stamp {
    uint64_t inode;
    int64_t size;
    int64_t changed; /* ctime, in nanoseconds */
};

struct sr_stamp sr_stamp_of(const struct stat *status);
bool sr_stamp_matches(const struct sr_stamp *stamp, const struct stat *status);
/* With the mtime in place of the ctime: that survives a rename, and a new link. */
struct sr_stamp sr_written_stamp(const struct stat *status);
enum { SR_BILLION = 1000000000 };
int64_t sr_nanoseconds(struct timespec time);

enum sr_entry_kind {
    SR_ENTRY_FILE = 'f', /* or a symbolic link */
    SR_ENTRY_DIRECTORY = 'd',
    SR_ENTRY_DELETION = 'x',
    SR_ENTRY_REMARK = 'r', /* something said or done once, under a path that starts with a slash */
    SR_ENTRY_FORGOTTEN = '-',
    SR_ENTRY_MOVE = 'm', /* only in the file: see sr_ledger_move() */
};

enum {
    SR_ENTRY_CREATED = 1 << 0,   /* nothing had this name at home */
    SR_ENTRY_STAGED_IN = 1 << 1, /* it came from home, and has not gone back */
    SR_ENTRY_APPENDS = 1 << 2,   /* others may be adding to it too */

    /* A directory at home, as it was before we first touched it */
    SR_ENTRY_CHANGED = 1 << 3,      /* since the job began */
    SR_ENTRY_MAY_BE_MOVED = 1 << 4, /* and its last change was not to its entries */

    SR_ENTRY_WAITS = 1 << 5, /* a directory whose deletions have been put off */

    SR_ENTRY_TRUNCATED = 1 << 6, /* the job has opened it with O_TRUNC */
    SR_ENTRY_UPDATING = 1 << 7,  /* a write into the file at home may have begun */
};

struct sr_entry {
    const char *path;
    const char *home_path; /* NULL unless it has another name at home */
    char kind;
    unsigned flags;
    struct sr_stamp local;
    struct sr_stamp home;
    int64_t sent_bytes;

    /* Files that go home by appending */
    int64_t offset;      /* the local bytes before this one are at home */
    uint64_t tail_hash;  /* of the last of those, to notice a file that began again */
    int64_t attempt_at;  /* the size at home when an unconfirmed append began */
    int64_t attempt_end; /* the local offset that it was to reach, or 0 */

    unsigned local_mode; /* 0 for a file whose mode is not known */
    unsigned home_mode;

    bool is_seen; /* in memory only: the path is in the job's tree now */
};

struct sr_ledger;

/* Opens DIRECTORY/NAME.ledger, as root. A writer holds its lock until it is closed. */
struct sr_ledger *sr_ledger_open(const char *directory, const char *name, bool for_writing,
                                 struct sr_error *err);
void sr_ledger_close(struct sr_ledger *ledger);
SR_DEFINE_CLEANUP(sr_ledger_closep, struct sr_ledger *, sr_ledger_close)
#define SR_LEDGER SR_CLEANUP(sr_ledger_closep)

/* An entry stays at its address until the ledger is closed, and a remark until it is forgotten.
 * Threads may find, save and forget at once, each under paths of its own. */
struct sr_entry *sr_ledger_find(struct sr_ledger *ledger, const char *path);

/* Records a copy of the entry in place of any for its path. */
int sr_ledger_save(struct sr_ledger *ledger, const struct sr_entry *entry, struct sr_error *err);
int sr_ledger_forget(struct sr_ledger *ledger, const char *path, struct sr_error *err);

/* Before a deed that must not be repeated: makes the records outlast a loss of power. */
int sr_ledger_sync(struct sr_ledger *ledger, struct sr_error *err);

/* In one step, moves the entries at and below `from` to `to`, or forgets them if that is NULL. */
int sr_ledger_move(struct sr_ledger *ledger, const char *from, const char *to,
                   struct sr_error *err);

/* Entries in the order of their first saving, forgotten ones among them unless they were remarks;
 * NULL after the last. */
struct sr_entry *sr_ledger_at(const struct sr_ledger *ledger, size_t index);
size_t sr_ledger_count(const struct sr_ledger *ledger);

/* A pass on another host works on a copy of the ledger, and hands back the records that it adds. */
int sr_ledger_dump(const struct sr_ledger *ledger, FILE *to);
/* Later records go to `journal`, which may be NULL, and is closed with the ledger. */
struct sr_ledger *sr_ledger_copy_of(FILE *dump, FILE *journal, struct sr_error *err);
/* Takes all the records or none, also if killed. After a failure, the ledger must be closed. */
int sr_ledger_absorb(struct sr_ledger *ledger, FILE *records, struct sr_error *err);
