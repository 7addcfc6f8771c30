/* Chooses what to send next: the first event, alone or in a run, or else an open file. */
#include "node/homefs/senders.h"

#include <sys/param.h>

#include "lib/util/clock.h"
#include "node/homefs/lanes.h"
#include "node/homefs/renames.h"
#include "node/homefs/send.h"
#include "node/homefs/stream.h"

enum { MOST_SENDERS = 32 };

static int senders, idle_senders;
static bool has_started;

static void send_forever(void *unused);

static void keep_one_idle(void)
{
    if (!idle_senders && has_started && senders < MOST_SENDERS &&
        sr_start_thread(send_forever, NULL) == 0)
        senders++, idle_senders++;
}

void sr_senders_wake(void)
{
    keep_one_idle();
    pthread_cond_signal(&sr_queue.has_work);
}

void sr_senders_start(void)
{
    has_started = true;
    if (sr_queue.load.changes)
        sr_senders_wake();
}

/* Lowers *wake_ms to when a file that is not due yet will be. */
static bool is_due(const struct sr_spooled *file, int64_t due_ms, int64_t *wake_ms)
{
    if (file->error)
        due_ms = file->due_ms;
    if (!file->is_busy && due_ms > sr_now_ms())
        *wake_ms = MIN(*wake_ms, due_ms);
    return !file->is_busy && due_ms <= sr_now_ms();
}

/* A new file that is still open may well be whole in a moment. */
static bool is_event_due(const struct sr_event *event, int64_t *wake_ms)
{
    bool holds_others_up = sr_queue.load.events > 1 && !event->file->is_plain;
    return !sr_run_is_on() &&
           is_due(event->file, sr_queue.waiters || holds_others_up ? 0 : event->due_ms, wake_ms);
}

static struct sr_spooled *choose_open_file(uint64_t *limit, int64_t *wake_ms)
{
    const struct sr_event *event = TAILQ_FIRST(&sr_queue.events);
    struct sr_spooled *file;
    *limit = event ? event->gate : UINT64_MAX;
    bool is_urgent = sr_queue.room_waiters || sr_pace_is_worth_sending(&sr_queue.load);
    TAILQ_FOREACH (file, &sr_queue.dirty_files, dirty) {
        if (file->dirty_since >= *limit)
            break;
        /* A file whose event was put off goes with that. */
        if ((!event || file != event->file) && sr_first_position(file) < *limit &&
            file->changes.items[file->first_unsent].kind != SR_REWRITE &&
            is_due(file, is_urgent ? 0 : file->due_ms, wake_ms))
            return file;
    }
    return NULL;
}

static void send_file(struct sr_spooled *file, uint64_t limit)
{
    SR_BATCH struct sr_batch batch;
    int64_t began = sr_now_ms();
    int result = sr_queue_cut_batch(file, limit, &batch);
    if (TAILQ_NEXT(TAILQ_FIRST(&sr_queue.dirty_files), dirty))
        sr_senders_wake();
    pthread_mutex_unlock(&sr_homefs_lock);
    result = result ?: sr_send_batch(&batch);
    pthread_mutex_lock(&sr_homefs_lock);
    if (result == 0) {
        if (batch.changes->kind == SR_RENAME)
            sr_renames_remove(file);
        sr_queue_note_success(&batch);
        sr_pace_learn(batch.bytes, sr_now_ms() - began);
    } else {
        sr_queue_note_failure(file, result);
    }
    if (!TAILQ_EMPTY(&sr_queue.dirty_files))
        keep_one_idle();
    sr_queue_finish(file);
}

static void send_event(const struct sr_event *event)
{
    if (event->is_whole)
        keep_one_idle();
    if (event->is_whole && (sr_stream_send_run() || sr_lanes_send_run()))
        return;
    const struct sr_event *next;
    while ((next = TAILQ_NEXT(event, link)) && next->file == event->file)
        event = next;
    send_file(event->file, event->position);
}

static void send_forever(void *unused)
{
    (void)unused;
    SR_LOCKED;
    for (;;) {
        uint64_t limit;
        int64_t wake_ms = INT64_MAX;
        const struct sr_event *event = TAILQ_FIRST(&sr_queue.events);
        bool is_its_turn = event && is_event_due(event, &wake_ms);
        struct sr_spooled *file = is_its_turn ? NULL : choose_open_file(&limit, &wake_ms);
        if (!is_its_turn && !file) {
            sr_wait_until(&sr_queue.has_work, &sr_homefs_lock, wake_ms);
            continue;
        }
        idle_senders--;
        if (is_its_turn)
            send_event(event);
        else
            send_file(file, limit);
        sr_queue_tidy();
        idle_senders++;
    }
}
