/* A worker thread for the submit plugin's disk I/O, so that none of it happens under slurmctld's
 * locks. A caller that wants a request's result gives it a ticket, which is any unique text, and
 * submits it again with the same ticket until it is done. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "lib/util/strv.h"

enum {
    SR_WORKER_MAX_REQUESTS = 8192,
    SR_WORKER_MAX_PER_USER = 4, /* root has no such limit */
};

struct sr_worker_request {
    uid_t sender;
    time_t time; /* when it came */
    struct sr_strv fields;

    /* Set by the handler. */
    int result;
    char *answer;
};

typedef void sr_worker_handler(struct sr_worker_request *request);

enum sr_worker_state {
    SR_WORKER_REFUSED, /* too many are waiting */
    SR_WORKER_PENDING,
    SR_WORKER_DONE,
};

/* Queues the request and takes over its fields, unless it is refused or its ticket is known. Once
 * it is done, its result and answer become the caller's; without a ticket they are dropped. Never
 * waits for the handler. */
enum sr_worker_state sr_worker_submit(sr_worker_handler *handler, const char *ticket,
                                      struct sr_worker_request *request);

/* Finishes the requests, and ends the thread. */
void sr_worker_stop(void);

void sr_worker_request_clear(struct sr_worker_request *request);
#define SR_WORKER_REQUEST SR_CLEANUP(sr_worker_request_clear)
