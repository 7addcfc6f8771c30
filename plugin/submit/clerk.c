#include "plugin/submit/clerk.h"

#include <pthread.h>
#include <sys/queue.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"

enum { UNCLAIMED_MS = 5000 };

struct entry {
    TAILQ_ENTRY(entry) in_queue;
    TAILQ_ENTRY(entry) in_tickets;
    struct sr_errand errand;
    sr_errand_work *work;
    char *ticket;
    bool is_done;
    int64_t done_ms;
};

TAILQ_HEAD(entries, entry);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held during work */
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static struct entries queue = TAILQ_HEAD_INITIALIZER(queue);
static struct entries tickets = TAILQ_HEAD_INITIALIZER(tickets);
static size_t entry_count;
static pthread_t thread;
static bool is_open;

void sr_errand_clear(struct sr_errand *errand)
{
    sr_strv_clear(&errand->fields);
    free(SR_TAKE(errand->answer));
}

static void drop(struct entry *entry)
{
    if (entry->ticket)
        TAILQ_REMOVE(&tickets, entry, in_tickets);
    entry_count--;
    sr_errand_clear(&entry->errand);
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
    while (is_open && TAILQ_EMPTY(&queue))
        pthread_cond_wait(&news, &lock);
    struct entry *entry = TAILQ_FIRST(&queue);
    if (entry)
        TAILQ_REMOVE(&queue, entry, in_queue);
    pthread_mutex_unlock(&lock);
    return entry;
}

static void *serve(void *unused)
{
    for (struct entry *entry; (entry = await_entry());) {
        entry->work(&entry->errand);
        pthread_mutex_lock(&lock);
        entry->is_done = true;
        entry->done_ms = sr_now_ms();
        if (!entry->ticket)
            drop(entry);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static enum sr_errand_state enqueue(sr_errand_work *work, const char *ticket,
                                    struct sr_errand *errand)
{
    is_open = is_open || pthread_create(&thread, NULL, serve, NULL) == 0;
    SR_FREE struct entry *entry = calloc(1, sizeof(*entry));
    if (!is_open || entry_count == SR_MAX_ERRANDS || !entry ||
        (ticket && !(entry->ticket = strdup(ticket))))
        return SR_ERRAND_REFUSED;
    entry->work = work;
    entry->errand = *errand;
    errand->fields = (struct sr_strv){0};
    entry_count++;
    if (ticket)
        TAILQ_INSERT_TAIL(&tickets, entry, in_tickets);
    TAILQ_INSERT_TAIL(&queue, entry, in_queue);
    entry = NULL;
    pthread_cond_signal(&news);
    return SR_ERRAND_WAITS;
}

static enum sr_errand_state claim(struct entry *entry, struct sr_errand *errand)
{
    if (!entry->is_done)
        return SR_ERRAND_WAITS;
    errand->result = entry->errand.result;
    errand->answer = SR_TAKE(entry->errand.answer);
    drop(entry);
    return SR_ERRAND_DONE;
}

static enum sr_errand_state claim_or_enqueue(sr_errand_work *work, const char *ticket,
                                             struct sr_errand *errand)
{
    size_t of_sender = 0;
    drop_unclaimed(sr_now_ms() - UNCLAIMED_MS);
    for (struct entry *entry = TAILQ_FIRST(&tickets); entry;
         entry = TAILQ_NEXT(entry, in_tickets)) {
        if (entry->errand.sender != errand->sender)
            continue;
        if (sr_equal(entry->ticket, ticket))
            return claim(entry, errand);
        of_sender++;
    }
    if (errand->sender != 0 && (!ticket || of_sender >= SR_MAX_ERRANDS_OF_USER))
        return SR_ERRAND_REFUSED;
    return enqueue(work, ticket, errand);
}

enum sr_errand_state sr_clerk_hand_in(sr_errand_work *work, const char *ticket,
                                      struct sr_errand *errand)
{
    pthread_mutex_lock(&lock);
    enum sr_errand_state state = claim_or_enqueue(work, ticket, errand);
    pthread_mutex_unlock(&lock);
    return state;
}

void sr_clerk_stop(void)
{
    pthread_mutex_lock(&lock);
    bool was_open = is_open;
    is_open = false;
    pthread_cond_signal(&news);
    pthread_mutex_unlock(&lock);
    if (was_open)
        pthread_join(thread, NULL);
    drop_unclaimed(INT64_MAX);
}
