#include "node/stage/copy_threads.h"

#include <pthread.h>
#include <sys/param.h>

#include "node/fs/user.h"
#include "node/process/progress.h"

struct lanes {
    size_t count;
    sr_lane_work *work;
    void *context;
    bool as_user;
    struct sr_error *err; /* for the first lane that fails */
    atomic_size_t next;
    atomic_bool has_failed;
};

static void *run_lane(void *context)
{
    struct lanes *lanes = context;
    struct sr_error err;
    sr_act_as_user(lanes->as_user);
    for (size_t index; !lanes->has_failed && (index = lanes->next++) < lanes->count; sr_progress())
        if (lanes->work(index, lanes->context, &err) < 0 &&
            !atomic_exchange(&lanes->has_failed, true))
            *lanes->err = err;
    return NULL;
}

/* This thread is a lane too, so one that cannot be had only costs time. */
int sr_lanes_run(size_t count, size_t width, sr_lane_work *work, void *context,
                 struct sr_error *err)
{
    pthread_t threads[SR_MAX_LANES - 1];
    size_t started = 0;
    /* A new thread takes itself for root's, so it must be born as that. */
    struct lanes lanes = {count, work, context, .as_user = sr_act_as_user(false), .err = err};
    while (started < SR_COUNT(threads) && started + 1 < MIN(count, width) &&
           pthread_create(&threads[started], NULL, run_lane, &lanes) == 0)
        started++;
    run_lane(&lanes);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return lanes.has_failed ? -1 : 0;
}
