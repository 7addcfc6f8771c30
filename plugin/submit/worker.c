/* One thread runs the queued requests in order. A finished request with a ticket is kept for a
 * few seconds, for its sender to collect. */
#include "plugin/submit/worker.h"

#include <pthread.h>
#include <sys/queue.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"

enum { UNCLAIMED_MS = 5000 };

struct entry {
    TAILQ_ENTRY(entry) in_queue;
    TAILQ_ENTRY(entry) in_tickets;
    struct sr_worker_request request;
    sr_worker_handler *handler;
    char *ticket;
    bool is_done;
    int64_t done_ms;
};

TAILQ_HEAD(entries, entry);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held while a handler runs */
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct entries queue = TAILQ_HEAD_INITIALIZER(queue);
static struct entries tickets = TAILQ_HEAD_INITIALIZER(tickets);
static size_t entry_count;
static pthread_t thread;
static bool is_running;

void sr_worker_request_clear(struct sr_worker_request *request)
{
    sr_strv_clear(&request->fields);
    free(SR_TAKE(request->answer));
}

static void drop(struct entry *entry)
{
    if (entry->ticket)
        TAILQ_REMOVE(&tickets, entry, in_tickets);
    entry_count--;
    sr_worker_request_clear(&entry->request);
    free(entry->ticket);
    free(entry);
}

static void drop_unclaimed(int64_t done_before_ms)
{
    for (struct entry *entry = TAILQ_FIRST(&tickets), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_tickets);
        if (entry->is_done && entry->done_ms < done_before_ms)
            drop(entry);
    }
}

static struct entry *await_entry(void)
{
    pthread_mutex_lock(&lock);
    while (is_running && TAILQ_EMPTY(&queue))
        pthread_cond_wait(&has_work, &lock);
    struct entry *entry = TAILQ_FIRST(&queue);
    if (entry)
        TAILQ_REMOVE(&queue, entry, in_queue);
    pthread_mutex_unlock(&lock);
    return entry;
}

static void *serve(void *unused)
{
    for (struct entry *entry; (entry = await_entry());) {
        entry->handler(&entry->request);
        pthread_mutex_lock(&lock);
        entry->is_done = true;
        entry->done_ms = sr_now_ms();
        if (!entry->ticket)
            drop(entry);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static enum sr_worker_state enqueue(sr_worker_handler *handler, const char *ticket,
                                    struct sr_worker_request *request)
{
    is_running = is_running || pthread_create(&thread, NULL, serve, NULL) == 0;
    SR_FREE struct entry *entry = calloc(1, sizeof(*entry));
    if (!is_running || entry_count == SR_WORKER_MAX_REQUESTS || !entry ||
        (ticket && !(entry->ticket = strdup(ticket))))
        return SR_WORKER_REFUSED;
    entry->handler = handler;
    entry->request = *request;
    request->fields = (struct sr_strv){0};
    entry_count++;
    if (ticket)
        TAILQ_INSERT_TAIL(&tickets, entry, in_tickets);
    TAILQ_INSERT_TAIL(&queue, entry, in_queue);
    entry = NULL;
    pthread_cond_signal(&has_work);
    return SR_WORKER_PENDING;
}

static enum sr_worker_state claim(struct entry *entry, struct sr_worker_request *request)
{
    if (!entry->is_done)
        return SR_WORKER_PENDING;
    request->result = entry->request.result;
    request->answer = SR_TAKE(entry->request.answer);
    drop(entry);
    return SR_WORKER_DONE;
}

static enum sr_worker_state claim_or_enqueue(sr_worker_handler *handler, const char *ticket,
                                             struct sr_worker_request *request)
{
    size_t of_sender = 0;
    drop_unclaimed(sr_now_ms() - UNCLAIMED_MS);
    for (struct entry *entry = TAILQ_FIRST(&tickets); entry;
         entry = TAILQ_NEXT(entry, in_tickets)) {
        if (entry->request.sender != request->sender)
            continue;
        if (sr_equal(entry->ticket, ticket))
            return claim(entry, request);
        of_sender++;
    }
    if (request->sender != 0 && (!ticket || of_sender >= SR_WORKER_MAX_PER_USER))
        return SR_WORKER_REFUSED;
    return enqueue(handler, ticket, request);
}

enum sr_worker_state sr_worker_submit(sr_worker_handler *handler, const char *ticket,
                                      struct sr_worker_request *request)
{
    pthread_mutex_lock(&lock);
    enum sr_worker_state state = claim_or_enqueue(handler, ticket, request);
    pthread_mutex_unlock(&lock);
    return state;
}

void sr_worker_stop(void)
{
    pthread_mutex_lock(&lock);
    bool was_running = is_running;
    is_running = false;
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&lock);
    if (was_running)
        pthread_join(thread, NULL);
    drop_unclaimed(INT64_MAX);
}
