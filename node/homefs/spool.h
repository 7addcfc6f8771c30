/* The spool: what the job has written and home has yet to get, in two files that outlast the
 * daemon. The log, on the scratch disk, has a record for each change, in the job's order. The
 * table, on the OS disk, has a slot for each file that the log is about, which says how far that
 * file has got. docs/dev/staging-formats.md describes both. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "node/homefs/status.h"

/* Stored numbers. */
enum sr_change_kind {
    SR_REWRITE = 1, /* create the file, or empty it */
    SR_WRITE,
    SR_APPEND,
    SR_RESIZE,
    SR_SET_MODE,  /* to `offset` */
    SR_SET_TIMES, /* with the access time in `offset` */
    SR_CLOSED,    /* nothing that follows may show at home before this file is whole */
    SR_RENAME,    /* at the time in `offset`, as a struct sr_rename says; the file's last */
};

/* The same in the log and in memory. */
struct sr_file_change {
    uint64_t position; /* of the record in the log */
    uint32_t kind;
    uint32_t length; /* of its data */
    int64_t offset;
    int64_t size;     /* of the file afterwards, as the job sees it */
    int64_t modified; /* the file's mtime afterwards */
};

/* Stored up to the end of the name. */
struct sr_rename {
    uint64_t replaced; /* the inode number of the file that the job saw under that name, or 0 */
    char name[NAME_MAX + 1];
};

struct sr_record {
    uint64_t checksum; /* of the rest and the data, since a crash may leave any part unwritten */
    uint64_t slot;
    uint64_t serial;
    struct sr_file_change change;
};

enum { SR_MOST_EXTENTS = 12 };

typedef __uint128_t sr_sum;

/* See checksums.h. The extents are in order, and unused ones are empty. */
struct sr_checksums {
    struct sr_extent {
        int64_t from, to;
        sr_sum sum;
    } extents[SR_MOST_EXTENTS];
};

/* In the table it is followed by the file's path, which is empty once the job has removed it. */
struct sr_slot {
    uint64_t serial; /* tells the files apart that use one slot in turn */
    uint64_t sent;   /* its records before this position are at home */
    uint32_t mode;   /* to create it with */
    uint32_t umask;
    uint8_t is_at_home;
    uint8_t is_sending; /* home may have part of the next records */
    uint8_t locks_appends;
    uint8_t unused[5];

    /* The file at home, as it was last seen. */
    uint64_t inode;
    int64_t size;
    int64_t modified;
    int64_t active;  /* when it was last written to, on home's clock */
    int64_t refused; /* its ctime after the last try, if home refused that and then told; or 0 */

    /* The last batch that was begun: its first record, its bytes, and the size before an append. */
    uint64_t begun_position;
    int64_t begun_length;
    int64_t append_offset;

    struct sr_checksums checksums;
};

enum { SR_SLOT_PATH_BYTES = SR_SLOT_BYTES - sizeof(struct sr_slot), SR_MAX_WRITE = 1 << 20 };

extern struct sr_homefs_status *sr_status;

int sr_spool_open(void);

/* For sr_spool_add(), so that the lock need not be held for this. */
uint64_t sr_spool_hash(const void *data, size_t length);

/* Call these with the daemon's lock. The first sets the record's position and checksum. */
int sr_spool_add(struct sr_record *record, const void *data, uint64_t data_hash);
int sr_spool_take_slot(struct sr_slot *slot, const char *path);
void sr_spool_free_slot(int number);
int sr_spool_save_path(int number, const char *path);
bool sr_spool_has_room(size_t length, size_t allowance);

/* Gives the disk back up to a position that has been retired. */
void sr_spool_discard(uint64_t retired);
int sr_spool_save_slot(int number, const struct sr_slot *slot);
int sr_spool_sync_table(void);
int sr_spool_read(const struct sr_file_change *change, size_t skip, void *data, size_t length);

/* For recovery. The first fails with EBADMSG where the whole records end. */
int sr_spool_load_record(uint64_t position, struct sr_record *record);
int sr_spool_load_slot(int number, struct sr_slot *slot, char path[SR_SLOT_PATH_BYTES]);
