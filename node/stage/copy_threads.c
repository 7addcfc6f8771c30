/* A parallel loop: threads take the next index from one counter until all are done or one fails. */
#include "node/stage/copy_threads.h"

#include <pthread.h>
#include <sys/param.h>

#include "node/fs/user.h"
#include "node/process/progress.h"

struct threads {
    size_t count;
    sr_thread_work *work;
    void *context;
    bool as_user;
    struct sr_error *err; /* for the first copy thread that fails */
    atomic_size_t next;
    atomic_bool has_failed;
};

static void *run_thread(void *context)
{
    struct threads *threads = context;
    struct sr_error err;
    sr_act_as_user(threads->as_user);
    for (size_t index; !threads->has_failed && (index = threads->next++) < threads->count;
         sr_progress())
        if (threads->work(index, threads->context, &err) < 0 &&
            !atomic_exchange(&threads->has_failed, true))
            *threads->err = err;
    return NULL;
}

/* This thread is a copy thread too, so one that cannot be had only costs time. */
int sr_copy_threads_run(size_t count, size_t width, sr_thread_work *work, void *context,
                        struct sr_error *err)
{
    pthread_t ids[SR_MAX_COPY_THREADS - 1];
    size_t started = 0;
    /* A new thread takes itself for root's, so it must be born as that. */
    struct threads threads = {count, work, context, .as_user = sr_act_as_user(false), .err = err};
    while (started < SR_COUNT(ids) && started + 1 < MIN(count, width) &&
           pthread_create(&ids[started], NULL, run_thread, &threads) == 0)
        started++;
    run_thread(&threads);
    while (started > 0)
        pthread_join(ids[--started], NULL);
    return threads.has_failed ? -1 : 0;
}
