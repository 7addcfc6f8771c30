/* Sends a pass's files in parallel, but gives them their names at home in order: each after the
 * older ones in its directory and below, and the newest after all. So any file that a job writes
 * last can serve as a flag, even if it is not configured as a marker. */
#include <pthread.h>
#include <sys/param.h>

#include "node/process/progress.h"
#include "node/stage/copy_threads.h"
#include "node/stage/pass.h"

/* Bounds the room that temporary files take at home, and the data that waits to be flushed. */
enum { BYTES_UNDER_WAY = 128 << 20 };

struct ticket {
    struct sr_change *file;
    size_t age;   /* 0 for the oldest */
    size_t wave;  /* higher than that of any file that it must wait for */
    bool is_last; /* of its directory */
};

struct sr_turn {
    struct queue *queue;
    const struct ticket *ticket; /* NULL while the copy thread is free */
    int64_t bytes;
    bool has_come;
    bool has_passed;
    bool needs_rest;
    pthread_cond_t changed;
};

struct queue {
    struct sr_pass *pass;
    struct ticket *tickets;
    size_t count;
    bool is_strict; /* each file waits for all older ones */

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t has_room;
    size_t next;
    int64_t bytes;
    struct sr_turn turns[SR_MAX_COPY_THREADS];
};

static int earliest_wave_first(const void *a, const void *b)
{
    const struct ticket *x = a, *y = b;
    if (x->wave != y->wave)
        return x->wave > y->wave ? 1 : -1;
    return (x->age > y->age) - (x->age < y->age);
}

static void count_files(const struct sr_changes *changes, struct sr_change **files, size_t count)
{
    for (size_t i = 0; i < changes->count; i++)
        changes->items[i]->queued = changes->items[i]->wave = 0;
    for (size_t i = 0; i < count; i++)
        files[i]->parent->queued++;
}

static bool waits_for_all(const struct queue *queue, const struct ticket *ticket)
{
    return queue->is_strict || ticket->age == queue->count - 1;
}

/* Waves spread the copy threads over the directories. And since a file starts after all that it
 * waits for, no copy thread waits for a file that has none. */
static void arrange(struct queue *queue, struct sr_change **oldest_first)
{
    for (size_t age = 0; age < queue->count; age++) {
        struct ticket *ticket = &queue->tickets[age];
        struct sr_change *parent = oldest_first[age]->parent;
        ticket->file = oldest_first[age];
        ticket->age = age;
        ticket->is_last = --parent->queued == 0;
        const struct sr_change *first = ticket->file->first_name;
        ticket->wave = ticket->file->wave =
            1 + (waits_for_all(queue, ticket) ? age : MAX(parent->wave, first ? first->wave : 0));
        for (; parent; parent = parent->parent)
            parent->wave = MAX(parent->wave, ticket->wave);
    }
    qsort(queue->tickets, queue->count, sizeof(struct ticket), earliest_wave_first);
}

static bool is_below(const struct sr_change *change, const struct sr_change *directory)
{
    while (change && change != directory)
        change = change->parent;
    return change != NULL;
}

/* The last file of a directory also waits until the others have tidied up. */
static bool holds_up(const struct sr_turn *other, const struct sr_turn *turn)
{
    const struct ticket *ticket = turn->ticket;
    const struct sr_change *directory = ticket->file->parent;
    if (!other->ticket || other->ticket->age >= ticket->age)
        return false;
    if (other->ticket->file->parent == directory)
        return !other->has_passed || ticket->is_last || turn->needs_rest;
    return waits_for_all(other->queue, ticket) || is_below(other->ticket->file, directory);
}

static struct sr_turn *newest_ahead(const struct sr_turn *turn)
{
    struct queue *queue = turn->queue;
    struct sr_turn *newest = NULL;
    for (struct sr_turn *other = queue->turns; other < queue->turns + SR_MAX_COPY_THREADS; other++)
        if (holds_up(other, turn) && (!newest || other->ticket->age > newest->ticket->age))
            newest = other;
    return newest;
}

static void wait_for_those_ahead(const struct sr_turn *turn)
{
    pthread_mutex_lock(&turn->queue->lock);
    for (struct sr_turn *ahead; (ahead = newest_ahead(turn));)
        pthread_cond_wait(&ahead->changed, &turn->queue->lock);
    pthread_mutex_unlock(&turn->queue->lock);
}

void sr_turn_await(struct sr_turn *turn)
{
    if (!turn || turn->has_come)
        return;
    struct queue *queue = turn->queue;
    struct sr_change *directory = turn->ticket->file->parent;
    struct sr_error cause;
    wait_for_those_ahead(turn);
    turn->has_come = true;
    if (turn->ticket->is_last)
        sr_note_result(queue->pass, directory, sr_remove_temp_dirs(queue->pass, directory, &cause),
                       &cause);
}

void sr_turn_await_rest(struct sr_turn *turn)
{
    if (!turn)
        return;
    sr_turn_await(turn);
    turn->needs_rest = true;
    wait_for_those_ahead(turn);
}

void sr_turn_await_file(struct sr_turn *turn, const struct sr_change *file)
{
    if (!turn)
        return;
    struct queue *queue = turn->queue;
    pthread_mutex_lock(&queue->lock);
    for (struct sr_turn *other = queue->turns; other < queue->turns + SR_MAX_COPY_THREADS; other++)
        while (other->ticket && other->ticket->file == file &&
               other->ticket->age < turn->ticket->age)
            pthread_cond_wait(&other->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

void sr_turn_pass(struct sr_turn *turn)
{
    if (!turn)
        return;
    pthread_mutex_lock(&turn->queue->lock);
    turn->has_passed = true;
    pthread_cond_broadcast(&turn->changed);
    pthread_mutex_unlock(&turn->queue->lock);
}

struct sr_part sr_turn_part(const struct sr_turn *turn)
{
    if (!turn)
        return (struct sr_part){0};
    const struct ticket *ticket = turn->ticket;
    const struct sr_change *directory = ticket->file->parent;
    struct sr_part part = {.thread = turn - turn->queue->turns};
    if (!ticket->is_last && directory->temp_dir_count)
        part.temp_dir = directory->first_temp_dir + ticket->wave % directory->temp_dir_count;
    return part;
}

static int64_t next_bytes(const struct queue *queue)
{
    return MIN(queue->tickets[queue->next].file->status.st_size, BYTES_UNDER_WAY);
}

static struct sr_turn *begin_next(struct queue *queue)
{
    struct sr_turn *turn = queue->turns;
    pthread_mutex_lock(&queue->lock);
    while (queue->bytes + next_bytes(queue) > BYTES_UNDER_WAY)
        pthread_cond_wait(&queue->has_room, &queue->lock);
    while (turn->ticket)
        turn++;
    turn->bytes = next_bytes(queue);
    turn->ticket = &queue->tickets[queue->next++];
    turn->has_come = turn->has_passed = turn->needs_rest = false;
    queue->bytes += turn->bytes;
    pthread_mutex_unlock(&queue->lock);
    return turn;
}

static void end(struct sr_turn *turn)
{
    struct queue *queue = turn->queue;
    pthread_mutex_lock(&queue->lock);
    turn->ticket = NULL;
    queue->bytes -= turn->bytes;
    pthread_cond_broadcast(&turn->changed);
    pthread_cond_broadcast(&queue->has_room);
    pthread_mutex_unlock(&queue->lock);
}

/* Takes its ticket under the lock, not by the index, so that later files see it under way. */
static int place_next(size_t index, void *context, struct sr_error *err)
{
    (void)index;
    struct queue *queue = context;
    struct sr_turn *turn = begin_next(queue);
    struct sr_change *file = turn->ticket->file;
    file->turn = turn;
    int result = sr_place_file(queue->pass, file, err);
    file->lacked_room = result < 0 && !turn->has_come && (errno == ENOSPC || errno == EDQUOT);
    if (!file->lacked_room)
        sr_note_result(queue->pass, file, result, err);
    file->turn = NULL;
    if (turn->ticket->is_last)
        sr_turn_await(turn);
    end(turn);
    return 0;
}

/* A file that does not fit takes all the room while it tries, so those beside it get a try alone.
 */
static void retry_alone(struct sr_pass *pass, struct sr_change **files, size_t count)
{
    struct sr_error cause;
    for (size_t i = 0; i < count; i++, sr_progress())
        if (files[i]->lacked_room)
            sr_note_result(pass, files[i], sr_place_file(pass, files[i], &cause), &cause);
}

int sr_place_files(struct sr_pass *pass, bool markers, struct sr_error *err)
{
    size_t count;
    SR_FREE struct sr_change **files = sr_pass_files(pass, markers, &count);
    SR_FREE struct ticket *tickets = calloc(count + 1, sizeof(*tickets));
    struct queue queue = {
        .pass = pass,
        .tickets = tickets,
        .count = count,
        .is_strict = markers || pass->has_aliases,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
    };
    if (!files || !tickets)
        return sr_fail_memory(err);
    for (size_t i = 0; i < SR_MAX_COPY_THREADS; i++)
        queue.turns[i] = (struct sr_turn){&queue, .changed = PTHREAD_COND_INITIALIZER};
    count_files(&pass->changes, files, count);
    if (sr_make_temp_dirs(pass, count, err) < 0)
        return -1;
    arrange(&queue, files);
    if (sr_copy_threads_run(count, SR_MAX_COPY_THREADS, place_next, &queue, err) < 0)
        return -1;
    retry_alone(pass, files, count);
    return 0;
}
