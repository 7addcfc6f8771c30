/* The state of the backlog, for the files that make it up: the events in their order, and the files
 * with changes to send. Call all of these with the daemon's lock. */
#pragma once

#include "node/homefs/pace.h"
#include "node/homefs/spooled.h"

struct sr_event {
    struct sr_spooled *file;
    uint64_t position; /* the file's changes before this belong to it */
    uint64_t gate;     /* other files' changes from here on wait for it */
    int64_t due_ms;
    bool is_empty; /* the file was, at that point */
    bool is_whole; /* it may go in a run */
    TAILQ_ENTRY(sr_event) link;
};

TAILQ_HEAD(sr_event_list, sr_event);
TAILQ_HEAD(sr_spooled_list, sr_spooled);

struct sr_queue {
    struct sr_spooled_list files, dirty_files;
    struct sr_event_list events;
    struct sr_load load;
    pthread_cond_t has_work, has_sent;
    int waiters, room_waiters;
    uint64_t failures;
    int last_error;
};

extern struct sr_queue sr_queue;

/* The inode, if any, is held for as long as the file lasts. */
struct sr_spooled *sr_queue_add_file(struct sr_inode *inode, int slot_number,
                                     const struct sr_slot *slot, const char *path);
/* Frees the file if nothing needs it any more, and gives up the lock while it closes it. */
void sr_queue_let_go(struct sr_spooled *file);
/* Parts a file that no handle uses from its inode. Returns a descriptor to close, or -1. */
int sr_queue_detach(struct sr_spooled *file);

void sr_queue_set_whole(struct sr_event *event, bool is_whole);

/* Of the file's first unsent change. */
static inline uint64_t sr_first_position(const struct sr_spooled *file)
{
    return sr_is_unsent(file) ? file->changes.items[file->first_unsent].position : UINT64_MAX;
}

/* Takes the file's next changes before `limit`, and makes the file busy, also on failure. */
int sr_queue_cut_batch(struct sr_spooled *file, uint64_t limit, struct sr_batch *batch);
void sr_queue_note_success(const struct sr_batch *batch);
void sr_queue_note_failure(struct sr_spooled *file, int error);
void sr_queue_drop_changes(struct sr_spooled *file);

/* Ends a file's being busy, and removes the events that are past. Gives up the lock meanwhile. */
void sr_queue_finish(struct sr_spooled *file);
/* Makes what has been sent so far last, and gives the disk back. Gives up the lock meanwhile. */
void sr_queue_tidy(void);

/* Waits until the files that are at home by now are closed there too. */
void sr_queue_await_closes(void);
