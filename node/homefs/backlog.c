/* The queue of events, the threads that send batches, and the waits for them. */
#include "node/homefs/backlog.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "lib/util/clock.h"
#include "lib/util/grow.h"
#include "node/homefs/loop.h"
#include "node/homefs/pace.h"
#include "node/homefs/send.h"
#include "node/homefs/shown.h"

enum {
    MOST_SENDERS = 32,
    LINGER_MS = 20, /* so that a small file's creation, data and close make one batch */
    FOLLOW_MS = 500,
    RETRY_MS = 1000,
    APPEND_ALLOWANCE = 2 << 20, /* past the bound, so that a log can say what is wrong */
};

struct event {
    struct sr_spooled *file;
    uint64_t position; /* the file's changes before this belong to it */
    uint64_t gate;     /* other files' changes from here on wait for it */
    int64_t due_ms;
    TAILQ_ENTRY(event) link;
};

struct sr_spooled_list sr_spooled_files = TAILQ_HEAD_INITIALIZER(sr_spooled_files);
static struct sr_spooled_list dirty_files = TAILQ_HEAD_INITIALIZER(dirty_files);
static TAILQ_HEAD(event_list, event) events = TAILQ_HEAD_INITIALIZER(events);

static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, has_sent = PTHREAD_COND_INITIALIZER;
static struct sr_load load;
static uint64_t last_position, failures, closes_begun;
static uint64_t closing[MOST_SENDERS]; /* for each sender, the number of the close that it is in */
static int senders, idle_senders, waiters, room_waiters, last_error;
static bool has_started;

static void send_forever(void *closing_now);

static void wake_sender(void)
{
    if (idle_senders)
        pthread_cond_signal(&has_work);
    else if (has_started && senders < MOST_SENDERS &&
             sr_start_thread(send_forever, &closing[senders]) == 0)
        senders++, idle_senders++;
}

void sr_backlog_start(void)
{
    has_started = true;
    wake_sender();
}

struct sr_spooled *sr_backlog_add_file(struct sr_inode *inode, int slot_number,
                                       const struct sr_slot *slot, const char *path)
{
    SR_FREE struct sr_spooled *file = malloc(sizeof(*file));
    SR_FREE char *copy = strdup(path);
    if (!file || !copy)
        return NULL;
    *file = (struct sr_spooled){slot_number, slot->serial, *slot,          SR_TAKE(copy),
                                inode,       .fd = -1,     .append_fd = -1};
    if (inode) {
        inode->spooled = file;
        inode->opens++;
        inode->references++;
    }
    TAILQ_INSERT_TAIL(&sr_spooled_files, file, all);
    return SR_TAKE(file);
}

void sr_backlog_let_go(struct sr_spooled *file)
{
    if (!file || file->handles || file->holds || file->is_busy || sr_is_unsent(file))
        return;
    int fds[] = {file->fd, file->append_fd, -1};
    if (file->inode) {
        file->inode->spooled = NULL;
        sr_inode_unname(file->inode);
        fds[2] = sr_inode_release(file->inode);
    }
    TAILQ_REMOVE(&sr_spooled_files, file, all);
    sr_spool_free_slot(file->slot_number);
    free(file->changes.items);
    free(file->path);
    free(file);
    pthread_mutex_unlock(&sr_homefs_lock);
    for (size_t i = 0; i < SR_COUNT(fds); i++)
        sr_closep(&fds[i]);
    pthread_mutex_lock(&sr_homefs_lock);
}

/* With nothing between them, two events of one file are one. */
static int add_event(struct sr_spooled *file)
{
    struct event *event = TAILQ_LAST(&events, event_list);
    if (!event || event->file != file || file->is_busy) {
        if (!(event = malloc(sizeof(*event))))
            return -ENOMEM;
        *event = (struct event){file, .gate = last_position + 1, .due_ms = sr_now_ms() + LINGER_MS};
        TAILQ_INSERT_TAIL(&events, event, link);
        file->holds++;
        if (++load.events <= 2)
            wake_sender();
    }
    event->position = last_position + 1;
    return 0;
}

static bool continues_run(const struct sr_spooled *file, const struct sr_file_change *change)
{
    const struct sr_file_change *previous = change - 1;
    return file->run_start < file->changes.count - 1 &&
           previous->offset + previous->length == change->offset;
}

int sr_backlog_add(struct sr_spooled *file, const struct sr_file_change *change)
{
    bool was_unsent = sr_is_unsent(file);
    struct sr_file_change *copy = SR_GROW(&file->changes);
    if (!copy)
        return -ENOMEM;
    *copy = *change;
    /* A close in the middle of a run takes no room in it. */
    if (change->kind == SR_CLOSED && file->run_start < file->changes.count - 1)
        copy->offset = copy[-1].offset + copy[-1].length;
    else if (change->kind != SR_WRITE)
        file->run_start = file->changes.count;
    else if (!continues_run(file, copy))
        file->run_start = file->changes.count - 1;
    last_position = change->position;
    load.changes++;
    load.bytes += change->length;
    if (!was_unsent) {
        file->dirty_since = change->position;
        file->due_ms = sr_now_ms() + FOLLOW_MS;
        TAILQ_INSERT_TAIL(&dirty_files, file, dirty);
    }
    if (change->kind == SR_REWRITE || change->kind == SR_CLOSED)
        return add_event(file);
    if (load.events == 0 && (!was_unsent || (!file->is_busy && sr_pace_is_worth_sending(&load))))
        wake_sender();
    return 0;
}

static uint64_t first_position(const struct sr_spooled *file)
{
    return sr_is_unsent(file) ? file->changes.items[file->first_unsent].position : UINT64_MAX;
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

static struct sr_spooled *choose_file(uint64_t *limit, int64_t *wake_ms)
{
    const struct event *event = TAILQ_FIRST(&events);
    struct sr_spooled *file;
    if (event && is_due(event->file, waiters || load.events > 1 ? 0 : event->due_ms, wake_ms)) {
        const struct event *next;
        while ((next = TAILQ_NEXT(event, link)) && next->file == event->file)
            event = next;
        *limit = event->position;
        return event->file;
    }
    *limit = event ? event->gate : UINT64_MAX;
    bool is_urgent = room_waiters || sr_pace_is_worth_sending(&load);
    TAILQ_FOREACH (file, &dirty_files, dirty) {
        if (file->dirty_since >= *limit)
            break;
        if ((!event || file != event->file) && first_position(file) < *limit &&
            is_due(file, is_urgent ? 0 : file->due_ms, wake_ms))
            return file;
    }
    return NULL;
}

static int cut_batch(struct sr_spooled *file, uint64_t limit, struct sr_batch *batch)
{
    const struct sr_file_change *changes = file->changes.items + file->first_unsent;
    size_t left = file->changes.count - file->first_unsent, most = sr_pace_batch_bytes();
    *batch = (struct sr_batch){.file = file, .appends = changes[0].kind == SR_APPEND};
    for (; batch->count < left && changes[batch->count].position < limit; batch->count++) {
        const struct sr_file_change *next = &changes[batch->count];
        if (next->kind != SR_CLOSED &&
            (batch->bytes >= most || (next->kind == SR_APPEND) != batch->appends))
            break;
        batch->bytes += next->length;
    }
    batch->appends |=
        file->fd < 0 && file->append_fd >= 0 && batch->count == 1 && changes[0].kind == SR_CLOSED;
    batch->fd = batch->appends ? file->append_fd : file->fd;
    batch->path = strdup(file->path);
    if (!batch->path || !(batch->changes = calloc(batch->count + 1, sizeof(*changes))))
        return -ENOMEM;
    memcpy(batch->changes, changes, batch->count * sizeof(*changes));
    return 0;
}

static void remove_changes(struct sr_spooled *file, size_t count)
{
    file->first_unsent += count;
    size_t left = file->changes.count - file->first_unsent;
    if (left > file->first_unsent)
        return;
    memmove(file->changes.items, file->changes.items + file->first_unsent,
            left * sizeof(*file->changes.items));
    file->run_start -= MIN(file->run_start, file->first_unsent);
    file->changes.count = left;
    file->first_unsent = 0;
    if (left == 0) {
        TAILQ_REMOVE(&dirty_files, file, dirty);
        file->has_unsent_mode = file->has_unsent_atime = false;
    }
}

static void note_success(const struct sr_batch *batch)
{
    struct sr_spooled *file = batch->file;
    remove_changes(file, batch->count);
    load.changes -= batch->count;
    load.bytes -= batch->bytes;
    file->error = 0;
    if (file->inode)
        file->inode->batches++;
    file->due_ms = sr_now_ms() + FOLLOW_MS;
    if (file->inode && !sr_is_unsent(file) && batch->at_home.st_ino &&
        batch->at_home.st_size == file->shown.st_size)
        sr_shown_set_times(&batch->at_home, file->shown.st_mtim, file->shown.st_ctim);
}

static void note_failure(struct sr_spooled *file, int error)
{
    file->error = last_error = error;
    file->failure = ++failures;
    file->due_ms = sr_now_ms() + RETRY_MS;
    snprintf(sr_status->trouble, sizeof(sr_status->trouble), "cannot write \"%s\": %s", file->path,
             strerror(-error));
}

static uint64_t retire(void)
{
    const struct sr_spooled *file;
    uint64_t position = sr_status->logged;
    TAILQ_FOREACH (file, &dirty_files, dirty) {
        if (file->dirty_since >= position)
            break;
        position = MIN(position, first_position(file));
    }
    return sr_spool_retire(position);
}

/* The next event starts while this thread waits for its file to be closed at home. */
static void finish(struct sr_spooled *file, uint64_t *closing_now)
{
    struct event_list past = TAILQ_HEAD_INITIALIZER(past);
    struct event *event;
    *closing_now = ++closes_begun;
    file->is_busy = false;
    file->holds++;
    while ((event = TAILQ_FIRST(&events)) && first_position(event->file) >= event->position) {
        TAILQ_REMOVE(&events, event, link);
        TAILQ_INSERT_TAIL(&past, event, link);
        load.events--;
    }
    uint64_t discardable = retire();
    pthread_cond_broadcast(&has_sent);
    if (!TAILQ_EMPTY(&dirty_files))
        wake_sender();
    for (struct event *next = TAILQ_FIRST(&past); (event = next); free(event)) {
        next = TAILQ_NEXT(event, link);
        event->file->holds--;
        sr_backlog_let_go(event->file);
    }
    file->holds--;
    sr_backlog_let_go(file);
    *closing_now = 0;
    pthread_cond_broadcast(&has_sent);
    pthread_mutex_unlock(&sr_homefs_lock);
    sr_spool_discard(discardable);
    pthread_mutex_lock(&sr_homefs_lock);
}

static void send_file(struct sr_spooled *file, uint64_t limit)
{
    struct sr_batch batch;
    int64_t began = sr_now_ms();
    int result = cut_batch(file, limit, &batch);
    file->is_busy = true;
    if (TAILQ_NEXT(TAILQ_FIRST(&dirty_files), dirty))
        wake_sender();
    pthread_mutex_unlock(&sr_homefs_lock);
    result = result ?: sr_send_batch(&batch);
    pthread_mutex_lock(&sr_homefs_lock);
    if (result == 0) {
        note_success(&batch);
        sr_pace_learn(batch.bytes, sr_now_ms() - began);
    } else {
        note_failure(file, result);
    }
    free(batch.changes);
    free(batch.path);
}

static void sleep_until(int64_t wake_ms)
{
    const struct timespec until = {wake_ms / 1000, wake_ms % 1000 * 1000000};
    if (wake_ms == INT64_MAX)
        pthread_cond_wait(&has_work, &sr_homefs_lock);
    else
        pthread_cond_clockwait(&has_work, &sr_homefs_lock, CLOCK_MONOTONIC, &until);
}

static void send_forever(void *closing_now)
{
    SR_LOCKED;
    for (;;) {
        uint64_t limit;
        int64_t wake_ms = INT64_MAX;
        struct sr_spooled *file = choose_file(&limit, &wake_ms);
        if (!file) {
            sleep_until(wake_ms);
            continue;
        }
        idle_senders--;
        send_file(file, limit);
        finish(file, closing_now);
        idle_senders++;
    }
}

/* A caller is not told of an old failure, so home is tried again for it at once. */
int sr_backlog_await_events(void)
{
    const struct event *event = TAILQ_LAST(&events, event_list);
    uint64_t position = event ? event->position : 0, old_failures = failures;
    int result = 0;
    waiters++;
    /* An event may have been merged with a later one meanwhile. */
    while ((event = TAILQ_FIRST(&events)) &&
           (event->position <= position || first_position(event->file) < position)) {
        if (event->file->error && event->file->failure > old_failures) {
            result = event->file->error;
            break;
        }
        if (!event->file->is_busy) {
            event->file->due_ms = 0;
            wake_sender();
        }
        pthread_cond_wait(&has_sent, &sr_homefs_lock);
    }
    waiters--;
    return sr_caller_is_gone() ? -EINTR : result;
}

static int add_event_if_open(struct sr_spooled *file)
{
    return file->changes.items[file->changes.count - 1].kind == SR_CLOSED ? 0 : add_event(file);
}

int sr_backlog_await_file(struct sr_spooled *file)
{
    return !sr_is_unsent(file) ? 0 : add_event_if_open(file) ?: sr_backlog_await_events();
}

int sr_backlog_await_all(void)
{
    struct sr_spooled *file;
    TAILQ_FOREACH (file, &dirty_files, dirty)
        if (add_event_if_open(file) < 0)
            return -ENOMEM;
    return sr_backlog_await_events();
}

int sr_backlog_remove_refused(struct sr_spooled *file, int (*remove)(void *), void *context,
                              int refusal)
{
    uint64_t unwatched;
    if (!file)
        return refusal;
    for (file->holds++; file->is_busy;)
        pthread_cond_wait(&has_sent, &sr_homefs_lock);
    file->holds--;
    if (!file->error || file->handles || TAILQ_EMPTY(&events) ||
        TAILQ_FIRST(&events)->file != file) {
        sr_backlog_let_go(file);
        return refusal;
    }
    file->is_busy = true;
    pthread_mutex_unlock(&sr_homefs_lock);
    int result = remove(context);
    pthread_mutex_lock(&sr_homefs_lock);
    for (; result == 0 && sr_is_unsent(file); load.changes--) {
        load.bytes -= file->changes.items[file->first_unsent].length;
        file->slot.sent = first_position(file) + 1;
        remove_changes(file, 1);
    }
    sr_spool_save_slot(file->slot_number, &file->slot);
    finish(file, &unwatched);
    return result;
}

void sr_backlog_await_closes(void)
{
    uint64_t last = closes_begun;
    for (int i = 0; i < senders; i++)
        while (closing[i] && closing[i] <= last)
            pthread_cond_wait(&has_sent, &sr_homefs_lock);
}

int sr_backlog_await_room(size_t length, bool is_append)
{
    size_t allowance = is_append ? APPEND_ALLOWANCE : 0;
    for (uint64_t old_failures = failures;;) {
        if (sr_caller_is_gone())
            return -EINTR;
        bool has_disk = sr_spool_has_room(length, allowance);
        if (has_disk && !sr_pace_is_full(&load, allowance))
            return 0;
        if (TAILQ_EMPTY(&dirty_files))
            return !has_disk;
        if (failures > old_failures)
            return last_error;
        room_waiters++;
        wake_sender();
        pthread_cond_wait(&has_sent, &sr_homefs_lock);
        room_waiters--;
    }
}
