/* The job's open files. */
#pragma once

#include <fcntl.h>

#include "node/homefs/read_ahead.h"
#include "node/homefs/spooled.h"

struct sr_handle {
    struct sr_inode *inode;
    struct sr_spooled *spooled; /* once it has used the spool */
    int flags;
    atomic_int fd;  /* at home, opened as the job asked; -1 if the file was not there yet */
    bool may_spool; /* the job made or emptied the file, so nobody else is working on it */
    bool has_flock;
    struct sr_read_ahead ahead;

    int copy_fd;   /* in the software cache, or -1 */
    int source_fd; /* with a copy: what it was just made from, or -1 */
    int64_t copy_ctime;

    /* Of writes that went straight home. */
    atomic_int direct_fd; /* O_DIRECT, or -1 */
    atomic_llong written_up_to;
    bool needs_flush;
    bool is_dirty; /* they may still be in the page cache */
    int flushers;
    TAILQ_ENTRY(sr_handle) link;
};

static inline bool sr_reads(int flags)
{
    return (flags & O_ACCMODE) != O_WRONLY;
}

/* Through the page cache, the kernel would cut an append in two at a page's end. And it would copy
 * what goes to the spool once more. */
static inline bool sr_skips_page_cache(const struct sr_handle *handle)
{
    return !sr_reads(handle->flags) && (handle->flags & O_APPEND || handle->may_spool);
}

/* Takes over `fd`, also on failure. */
int sr_handle_open(struct sr_inode *inode, int fd, int flags, struct sr_handle **handle);
/* For a file that has not been opened at home; NULL without memory. Call with the daemon's lock. */
struct sr_handle *sr_handle_make(struct sr_inode *inode, int flags);
struct sr_handle *sr_handle_open_spooled(struct sr_spooled *file, int flags);
void sr_handle_close(struct sr_handle *handle);

/* Makes the file last as long as the handle. Call with the daemon's lock. */
void sr_handle_attach(struct sr_handle *handle, struct sr_spooled *file);

/* Its descriptor at home, once home has all that the job did to the file so far. */
int sr_handle_reach(struct sr_handle *handle);

/* The same wait for an inode, and those for all that the job has closed or written. */
int sr_await_inode(struct sr_inode *inode);
int sr_await_closed_files(void);
int sr_await_backlog(void);

/* Both waits, before a change that goes straight home: it could be a flag for what was closed
 * before, and it outdates what the spool knows of the file. The second is for a change of
 * contents, and is sr_handle_reach() then. */
int sr_prepare_change(struct sr_inode *inode);
int sr_handle_reach_in_order(struct sr_handle *handle);

/* For another change of contents, before sr_prepare_change(). */
void sr_give_up_checksums(struct sr_inode *inode);

void sr_handle_note_write(struct sr_handle *handle);

/* Starts what open files have in home's page cache on its way, or waits for it to arrive. */
int sr_handles_write_back(bool waits);
