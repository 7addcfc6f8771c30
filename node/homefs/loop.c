/* One thread at a time reads a request, notes it in the list of those in progress, and then carries
 * it out while the next thread reads.
 *
 * The kernel does not let a process die while the daemon has a request of its. So a watchdog
 * answers such a request in place of a thread that is waiting for home. */
#include "node/homefs/loop.h"

#include <linux/fuse.h>
#include <sys/queue.h>

#include "lib/util/clock.h"
#include "node/homefs/home.h"
#include "node/homefs/processes.h"
#include "node/homefs/spool.h"

enum { BUFFER_BYTES = SR_MAX_WRITE + (64 << 10), MOST_IDLE = 8, WATCH_MS = 500 };

struct request {
    struct fuse_in_header header;
    uint64_t number; /* in the order of reading */
    int64_t began_ms;
    atomic_bool is_abandoned;
    TAILQ_ENTRY(request) link;
};

struct fuse_session *sr_session;

static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, request) requests = TAILQ_HEAD_INITIALIZER(requests);
static uint64_t last_number;
static _Thread_local const struct request *own_request;
static int idle_threads, abandoned;
static bool has_ended;

static void refuse(const struct fuse_in_header *header, int error)
{
    const struct fuse_out_header reply = {sizeof(reply), -error, header->unique};
    /* This fails only if the request has been answered meanwhile. */
    if (write(fuse_session_fd(sr_session), &reply, sizeof(reply)) < 0)
        return;
}

/* The mount needs allow_other for slurmstepd and set-id programs, so the check is ours. What is
 * left to others takes a descriptor that the user has opened. Root may look names up, since a
 * refusal would make the kernel take them for gone. */
static bool is_allowed(const struct fuse_in_header *header)
{
    switch (header->opcode) {
    case FUSE_INIT:
    case FUSE_DESTROY:
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
    case FUSE_GETATTR:
    case FUSE_STATFS:
    case FUSE_READ:
    case FUSE_WRITE:
    case FUSE_LSEEK:
    case FUSE_POLL:
    case FUSE_FLUSH:
    case FUSE_FSYNC:
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
        return true;
    case FUSE_LOOKUP:
    case FUSE_READLINK:
        return header->uid == sr_home.uid || header->uid == 0;
    default:
        return header->uid == sr_home.uid;
    }
}

static bool frees_what_is_in_use(const struct request *request)
{
    const struct request *other;
    uint32_t opcode = request->header.opcode;
    bool forgets = opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET;
    if (!abandoned || !(forgets || opcode == FUSE_RELEASE || opcode == FUSE_RELEASEDIR))
        return false;
    TAILQ_FOREACH (other, &requests, link)
        if (other->is_abandoned && other->number < request->number &&
            (forgets || other->header.nodeid == request->header.nodeid))
            return true;
    return false;
}

static bool is_releasing_before(uint64_t number)
{
    const struct request *request;
    TAILQ_FOREACH (request, &requests, link)
        if (request->header.opcode == FUSE_RELEASE && request->number < number)
            return true;
    return false;
}

bool sr_caller_is_gone(void)
{
    return own_request && own_request->is_abandoned;
}

void sr_await_releases(void)
{
    SR_HOLDING(&listing);
    for (uint64_t number = own_request ? own_request->number : last_number + 1;
         is_releasing_before(number);)
        pthread_cond_wait(&has_changed, &listing);
}

static void work(void *unused);

/* Call with the list's lock. The user's limit on processes may leave no room for one. */
static bool keep_a_reader(void)
{
    if (idle_threads == 0 && sr_start_thread(work, NULL) == 0)
        idle_threads++;
    return idle_threads > 0;
}

static bool receive(struct request *request, struct fuse_buf *buffer)
{
    ssize_t length;
    SR_HOLDING(&reading);
    do
        length = read(fuse_session_fd(sr_session), buffer->mem, BUFFER_BYTES);
    while (length < 0 && (errno == EINTR || errno == ENOENT || errno == EAGAIN));
    pthread_mutex_lock(&listing);
    bool has_request = length >= (ssize_t)sizeof(request->header);
    if (has_request) {
        buffer->size = length;
        *request = (struct request){*(struct fuse_in_header *)buffer->mem, ++last_number,
                                    .began_ms = sr_now_ms()};
        TAILQ_INSERT_TAIL(&requests, request, link);
        idle_threads--;
        keep_a_reader();
    } else {
        has_ended = true;
        pthread_cond_broadcast(&has_changed);
    }
    pthread_mutex_unlock(&listing);
    return has_request;
}

static void wait_if_unsafe(const struct request *request)
{
    SR_HOLDING(&listing);
    while (frees_what_is_in_use(request))
        pthread_cond_wait(&has_changed, &listing);
}

/* Returns whether the thread is still needed. */
static bool finish(struct request *request)
{
    SR_HOLDING(&listing);
    TAILQ_REMOVE(&requests, request, link);
    abandoned -= request->is_abandoned;
    if (request->is_abandoned || request->header.opcode == FUSE_RELEASE)
        pthread_cond_broadcast(&has_changed);
    return idle_threads < MOST_IDLE && ++idle_threads;
}

static void work(void *unused)
{
    struct request request;
    SR_FREE void *memory = malloc(BUFFER_BYTES);
    struct fuse_buf buffer = {.mem = memory};
    (void)unused;
    /* With no reader the job would hang. Without the daemon it fails, and loses nothing. */
    if (!memory)
        abort();
    own_request = &request;
    for (bool is_needed = true; is_needed && receive(&request, &buffer);) {
        wait_if_unsafe(&request);
        if (is_allowed(&request.header))
            fuse_session_process_buf(sr_session, &buffer);
        else
            refuse(&request.header, EACCES);
        is_needed = finish(&request);
    }
    own_request = NULL;
}

/* Nobody waits for the answer to a forget or a release. */
static bool is_slow(const struct request *request)
{
    uint32_t opcode = request->header.opcode;
    return !request->is_abandoned && request->header.pid &&
           sr_now_ms() - request->began_ms > WATCH_MS && opcode != FUSE_FORGET &&
           opcode != FUSE_BATCH_FORGET && opcode != FUSE_RELEASE && opcode != FUSE_RELEASEDIR;
}

static void abandon(uint64_t number)
{
    struct request *request;
    TAILQ_FOREACH (request, &requests, link) {
        if (request->number == number) {
            request->is_abandoned = true;
            abandoned++;
            refuse(&request->header, EINTR);
        }
    }
}

/* Returns whether a request is waiting for home, and not for a lock. Call with the list's lock. */
static bool free_dying_callers(void)
{
    const struct request *request;
    bool has_slow = false;
    for (uint64_t seen = 0;;) {
        TAILQ_FOREACH (request, &requests, link)
            if (request->number > seen && is_slow(request))
                break;
        if (!request)
            return has_slow;
        pid_t caller = (pid_t)request->header.pid;
        has_slow |= request->header.opcode != FUSE_SETLKW;
        seen = request->number;
        pthread_mutex_unlock(&listing);
        bool is_dying = sr_is_being_killed(caller);
        pthread_mutex_lock(&listing);
        if (is_dying)
            abandon(seen);
    }
}

static void watch_requests(void)
{
    SR_HOLDING(&listing);
    for (uint64_t progress = 0; !has_ended;) {
        int64_t wake_ms = sr_now_ms() + WATCH_MS;
        bool has_slow = free_dying_callers();
        if (keep_a_reader() && (!has_slow || progress != sr_status->progress))
            sr_status->responsive_ms = sr_now_ms();
        progress = sr_status->progress;
        while (!has_ended && sr_wait_until(&has_changed, &listing, wake_ms))
            continue;
    }
}

int sr_serve(const struct fuse_lowlevel_ops *operations)
{
    char *argv[] = {"sregion-homefs", NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    char device[32];
    snprintf(device, sizeof(device), "/dev/fd/%d", SR_FUSE_FD);
    sr_session = fuse_session_new(&arguments, operations, sizeof(*operations), NULL);
    fuse_opt_free_args(&arguments);
    if (!sr_session || fuse_session_mount(sr_session, device) < 0)
        return -EIO;
    idle_threads = 1;
    int result = sr_start_thread(work, NULL);
    if (result == 0)
        watch_requests();
    return result;
}
