/* One thread at a time reads a request, notes it in the list of those in progress, and then carries
 * it out while the next thread reads. Waking that thread costs more than most requests do. So a
 * lone request's thread goes back to reading by itself, unless a standby finds it slow.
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

enum { BUFFER_BYTES = SR_MAX_WRITE + (64 << 10), MOST_IDLE = 8, WATCH_MS = 500, STANDBY_MS = 10 };

struct request {
    struct fuse_in_header header;
    uint64_t number; /* in the order of reading */
    atomic_bool is_abandoned;
    TAILQ_ENTRY(request) link;
};

struct fuse_session *sr_session;

static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed = PTHREAD_COND_INITIALIZER, at_end = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, request) requests = TAILQ_HEAD_INITIALIZER(requests);
static uint64_t last_number;
static _Thread_local const struct request *own_request;
static int idle_threads, abandoned;
static bool has_ended;

static struct {
    bool is_taken;
    const struct request *kept_by; /* whose thread is to read again */
    bool has_standby, is_standby_asleep;
    pthread_cond_t for_standby, for_others;
} turn = {.for_standby = PTHREAD_COND_INITIALIZER, .for_others = PTHREAD_COND_INITIALIZER};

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
        sr_wait(&has_changed, &listing);
}

void sr_expect_wait(void)
{
    SR_HOLDING(&listing);
    if (!own_request || turn.kept_by != own_request)
        return;
    turn.is_taken = false;
    turn.kept_by = NULL;
    pthread_cond_signal(&turn.for_standby);
}

static void work(void *unused);

/* Call with the list's lock. The user's limit on processes may leave no room for one. */
static bool keep_a_reader(void)
{
    if (idle_threads == 0 && sr_start_thread(work, NULL) == 0)
        idle_threads++;
    return idle_threads > 0;
}

/* Call with the list's lock. */
static void take_turn(void)
{
    while (turn.has_standby)
        sr_wait(&turn.for_others, &listing);
    turn.has_standby = true;
    for (uint64_t seen = 0; turn.is_taken && !(turn.kept_by && turn.kept_by->number == seen);) {
        turn.is_standby_asleep = !turn.kept_by && seen == last_number;
        seen = last_number;
        sr_wait_until(&turn.for_standby, &listing,
                      turn.is_standby_asleep ? INT64_MAX : sr_now_ms() + STANDBY_MS);
    }
    turn.is_taken = true;
    turn.kept_by = NULL;
    turn.has_standby = turn.is_standby_asleep = false;
    pthread_cond_signal(&turn.for_others);
}

static bool receive(struct request *request, struct fuse_buf *buffer)
{
    ssize_t length;
    do
        length = read(fuse_session_fd(sr_session), buffer->mem, BUFFER_BYTES);
    while (length < 0 && (errno == EINTR || errno == ENOENT || errno == EAGAIN));
    SR_HOLDING(&listing);
    if (length < (ssize_t)sizeof(request->header)) {
        has_ended = true;
        pthread_cond_broadcast(&at_end);
        return false;
    }
    buffer->size = length;
    *request = (struct request){*(struct fuse_in_header *)buffer->mem, .number = ++last_number};
    turn.is_taken = TAILQ_EMPTY(&requests);
    turn.kept_by = turn.is_taken ? request : NULL;
    if (!turn.is_taken || turn.is_standby_asleep)
        pthread_cond_signal(&turn.for_standby);
    turn.is_standby_asleep = false;
    TAILQ_INSERT_TAIL(&requests, request, link);
    idle_threads--;
    keep_a_reader();
    while (frees_what_is_in_use(request))
        sr_wait(&has_changed, &listing);
    return true;
}

/* Returns whether the thread is still needed, once it is its turn to read. */
static bool finish(struct request *request)
{
    SR_HOLDING(&listing);
    TAILQ_REMOVE(&requests, request, link);
    abandoned -= request->is_abandoned;
    if (request->is_abandoned || request->header.opcode == FUSE_RELEASE)
        pthread_cond_broadcast(&has_changed);
    if (turn.kept_by != request && idle_threads >= MOST_IDLE)
        return false;
    idle_threads++;
    if (turn.kept_by == request)
        turn.kept_by = NULL;
    else
        take_turn();
    return true;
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
    pthread_mutex_lock(&listing);
    take_turn();
    pthread_mutex_unlock(&listing);
    for (bool is_needed = true; is_needed && receive(&request, &buffer);) {
        if (is_allowed(&request.header))
            fuse_session_process_buf(sr_session, &buffer);
        else
            refuse(&request.header, EACCES);
        is_needed = finish(&request);
    }
    own_request = NULL;
}

/* Nobody waits for the answer to a forget or a release. */
static bool is_slow(const struct request *request, uint64_t old_number)
{
    uint32_t opcode = request->header.opcode;
    return !request->is_abandoned && request->header.pid && request->number <= old_number &&
           opcode != FUSE_FORGET && opcode != FUSE_BATCH_FORGET && opcode != FUSE_RELEASE &&
           opcode != FUSE_RELEASEDIR;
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
static bool free_dying_callers(uint64_t old_number)
{
    const struct request *request;
    bool has_slow = false;
    for (uint64_t seen = 0;;) {
        TAILQ_FOREACH (request, &requests, link)
            if (request->number > seen && is_slow(request, old_number))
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
    for (uint64_t progress = 0, old_number = 0; !has_ended;) {
        int64_t wake_ms = sr_now_ms() + WATCH_MS;
        bool has_slow = free_dying_callers(old_number);
        old_number = last_number;
        if (keep_a_reader() && (!has_slow || progress != sr_status->progress))
            sr_status->responsive_ms = sr_now_ms();
        progress = sr_status->progress;
        while (!has_ended && sr_wait_until(&at_end, &listing, wake_ms))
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
