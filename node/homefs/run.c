/* Takes whole files off the front of the queue, and books what became of them. */
#include "node/homefs/run.h"

#include "lib/util/clock.h"
#include "node/homefs/checksums.h"
#include "node/homefs/shown.h"
#include "node/homefs/versions.h"

static bool is_on;
static uint64_t runs_ended;
static uint64_t taken_up_to;
static const struct sr_event *last_taken; /* while its file is not settled */

bool sr_run_is_on(void)
{
    return is_on;
}

void sr_run_begin(void)
{
    is_on = true;
    taken_up_to = 0;
}

void sr_run_end(void)
{
    is_on = false;
    runs_ended++;
    pthread_cond_signal(&sr_queue.has_work);
    pthread_cond_broadcast(&sr_queue.has_sent);
}

void sr_run_await_end(void)
{
    for (uint64_t before = runs_ended; is_on && runs_ended == before;)
        sr_wait(&sr_queue.has_sent, &sr_homefs_lock);
}

/* A shell closes a copy of the descriptor before it writes. */
bool sr_run_may_take(const struct sr_event *event)
{
    const struct sr_spooled *file = event->file;
    return event->is_whole && file->is_plain && !file->is_busy && !file->has_changed &&
           file->events == 1 && (!file->handles || !event->is_empty);
}

const struct sr_event *sr_run_next(void)
{
    const struct sr_event *event = last_taken ?: TAILQ_FIRST(&sr_queue.events);
    while (event && event->position <= taken_up_to)
        event = TAILQ_NEXT(event, link);
    return event && sr_run_may_take(event) ? event : NULL;
}

bool sr_run_take(struct sr_whole *whole)
{
    const struct sr_event *event = sr_run_next();
    if (!event)
        return false;
    struct sr_spooled *file = event->file;
    *whole = (struct sr_whole){.directory = file->inode->parent,
                               .shown = file->shown,
                               .sets_mode = file->has_unsent_mode,
                               .sets_atime = file->has_unsent_atime};
    if (sr_queue_cut_batch(file, event->position, &whole->batch) < 0) {
        sr_batch_clear(&whole->batch);
        return file->is_busy = false;
    }
    taken_up_to = event->position;
    last_taken = event;
    return true;
}

char *sr_whole_read(const struct sr_whole *whole)
{
    SR_FREE char *data = malloc(whole->batch.bytes + 1);
    for (size_t i = 0; data && i < whole->batch.count; i++) {
        const struct sr_file_change *change = &whole->batch.changes[i];
        if (change->length && sr_spool_read(change, 0, data + change->offset, change->length) < 0)
            return NULL;
    }
    return SR_TAKE(data);
}

struct stat sr_run_status_in(const struct sr_message *done)
{
    struct stat status = sr_message_status(done);
    status.st_dev = sr_home.device;
    status.st_nlink = 1;
    return status;
}

static void note_delivery(struct sr_whole *whole)
{
    struct sr_batch *batch = &whole->batch;
    struct sr_spooled *file = batch->file;
    struct sr_slot *slot = &file->slot;
    bool goes_on = file->handles || file->changes.count > batch->count;
    SR_FREE char *data = goes_on ? sr_whole_read(whole) : NULL;
    if (data)
        slot->checksums = sr_checksums_of(data, batch->bytes);
    slot->is_at_home = true;
    slot->inode = batch->at_home.st_ino;
    slot->size = batch->at_home.st_size;
    slot->modified = sr_to_nanoseconds(batch->at_home.st_mtim);
    slot->sent = batch->changes[batch->count - 1].position + 1;
    sr_spool_save_slot(file->slot_number, slot);
    sr_status->progress++;
    if (goes_on) {
        pthread_mutex_unlock(&sr_homefs_lock);
        sr_open_delivered(batch);
        pthread_mutex_lock(&sr_homefs_lock);
    } else {
        sr_shown_set_number(sr_home.device, slot->inode, file->inode->id.number);
    }
    sr_queue_note_success(batch);
    if (sr_is_unsent(file) || file->fd >= 0)
        return;
    file->is_gone = file->handles;
    if (file->handles)
        sr_inode_unname(file->inode);
    else
        sr_closep(&(int){sr_queue_detach(file)});
}

void sr_run_settle(struct sr_whole *whole, enum sr_fate fate)
{
    struct sr_spooled *file = whole->batch.file;
    if (fate == SR_DELIVERED)
        note_delivery(whole);
    file->is_plain &= fate == SR_UNTRIED;
    file->may_be_at_home |= fate == SR_IN_DOUBT;
    if (last_taken && last_taken->file == file)
        last_taken = NULL;
    sr_batch_clear(&whole->batch);
    sr_queue_finish(file);
}
