/* The daemon is one process to home, so each owner of fcntl locks in the job gets a descriptor of
 * its own there, with open file description locks. A wait for a lock polls, so that a signal ends
 * it. */
#include "node/homefs/locks.h"

#include <sys/file.h>
#include <sys/param.h>

#include "lib/util/clock.h"
#include "node/homefs/ranges.h"

enum { FIRST_PAUSE_MS = 2, LONGEST_PAUSE_MS = 256, RETRY_MS = 1000 };

struct sr_lock_owner {
    uint64_t id;
    pid_t process;
    int fd;
    int references;                 /* the inode's list, and requests */
    const struct sr_handle *handle; /* the kernel tells of no close for a lock that is a handle's */
    struct sr_lock_owner *next;
    struct sr_ranges ranges;
};

/* A request for a lock, which is for flock if it has no owner. */
struct wish {
    const struct sr_handle *handle;
    struct sr_lock_owner *owner;
    struct flock *range;
    int operation;
    bool is_listed;
    uint64_t search; /* the last for a deadlock that came by here */
    TAILQ_ENTRY(wish) link;
};

static TAILQ_HEAD(, wish) waiting = TAILQ_HEAD_INITIALIZER(waiting);

static void owner_putp(struct sr_lock_owner *const *owner)
{
    if (!*owner)
        return;
    pthread_mutex_lock(&sr_homefs_lock);
    bool is_last = --(*owner)->references == 0;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (!is_last)
        return;
    /* The descriptor may be a copy of one that stays open. */
    fcntl((*owner)->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close((*owner)->fd);
    free((*owner)->ranges.items);
    free(*owner);
}

#define OWNER SR_CLEANUP(owner_putp)

static struct sr_lock_owner *find_owner(const struct sr_inode *inode, uint64_t id)
{
    SR_LOCKED;
    struct sr_lock_owner *owner = inode->lock_owners;
    while (owner && owner->id != id)
        owner = owner->next;
    if (owner)
        owner->references++;
    return owner;
}

/* The owner may lock through another descriptor later, so this one is for both kinds of lock. */
static int open_for_locks(int fd, int flags)
{
    int own = sr_reopen(fd, O_RDWR | O_NONBLOCK);
    if (own < 0)
        own = sr_reopen(fd, flags & O_ACCMODE);
    return own >= 0 ? own : sr_checked(dup(fd));
}

static int get_owner(struct sr_handle *handle, uint64_t id, pid_t process,
                     struct sr_lock_owner **owner)
{
    struct sr_inode *inode = handle->inode;
    if ((*owner = find_owner(inode, id)))
        return 0;
    SR_CLOSE int fd = open_for_locks(handle->fd, handle->flags);
    if (fd < 0)
        return fd;
    SR_LOCKED;
    for (*owner = inode->lock_owners; *owner && (*owner)->id != id;)
        *owner = (*owner)->next;
    if (!*owner) {
        if (!(*owner = malloc(sizeof(**owner))))
            return -ENOMEM;
        **owner = (struct sr_lock_owner){id, process, sr_take_fd(&fd),
                                         1,  handle,  .next = inode->lock_owners};
        inode->lock_owners = *owner;
    }
    (*owner)->references++;
    return 0;
}

static void unlist(struct sr_inode *inode, struct sr_lock_owner *owner)
{
    SR_LOCKED;
    for (struct sr_lock_owner **at = &inode->lock_owners; *at; at = &(*at)->next) {
        if (*at == owner) {
            *at = owner->next;
            owner->references--;
            return;
        }
    }
}

/* As NFS does around a lock: what was written through mmap() goes out, and nothing cached stays. */
static int settle(struct sr_inode *inode)
{
    sr_drop_pages(inode);
    return sr_await_closed_files() ?: sr_await_inode(inode);
}

static int prepare(struct sr_handle *handle)
{
    sr_inode_note_change(handle->inode);
    int result = settle(handle->inode);
    if (result < 0)
        return result;
    sr_await_releases();
    return sr_caller_is_gone() ? -EINTR : sr_handle_reach(handle);
}

static int attempt(const struct wish *wish)
{
    int result = sr_checked(wish->owner ? fcntl(wish->owner->fd, F_OFD_SETLK, wish->range)
                                        : flock(wish->handle->fd, wish->operation | LOCK_NB));
    return result == -EACCES ? -EAGAIN : result;
}

/* Whether the wish waits for the owner `id`, by itself or through others that wait. */
static bool waits_for(struct wish *wish, uint64_t id, uint64_t search)
{
    struct wish *other;
    wish->search = search;
    for (const struct sr_lock_owner *holder = wish->handle->inode->lock_owners; holder;
         holder = holder->next) {
        if (holder == wish->owner || !sr_ranges_conflict(&holder->ranges, sr_range_of(wish->range)))
            continue;
        if (holder->id == id)
            return true;
        TAILQ_FOREACH (other, &waiting, link)
            if (other->owner->id == holder->id && other->search != search &&
                waits_for(other, id, search))
                return true;
    }
    return false;
}

/* Programs count on EDEADLK between their processes, and home sees only one process. */
static bool begin_waiting(struct wish *wish)
{
    static uint64_t searches;
    SR_LOCKED;
    if (!wish->owner || wish->is_listed)
        return true;
    if ((wish->is_listed = !waits_for(wish, wish->owner->id, ++searches)))
        TAILQ_INSERT_TAIL(&waiting, wish, link);
    return wish->is_listed;
}

static void end_wish(struct wish *wish, bool is_granted)
{
    SR_LOCKED;
    sr_news.answers++;
    if (wish->is_listed)
        TAILQ_REMOVE(&waiting, wish, link);
    if (wish->owner && is_granted)
        sr_ranges_set(&wish->owner->ranges, sr_range_of(wish->range));
}

/* The kernel takes the offset of an append from the size that it last heard of. Storing the file's
 * last byte tells it the present one. */
static void refresh(const struct sr_handle *handle)
{
    struct stat status;
    char last;
    struct fuse_bufvec byte = FUSE_BUFVEC_INIT(1);
    byte.buf[0].mem = &last;
    SR_CLOSE int fd = handle->flags & O_APPEND ? sr_reopen(handle->fd, O_RDONLY) : -1;
    if (fd >= 0 && sr_stat_at_home(fd, SR_FOR_READ, &status) == 0 && status.st_size > 0 &&
        pread(fd, &last, 1, status.st_size - 1) == 1)
        fuse_lowlevel_notify_store(sr_session, sr_number_of(handle->inode), status.st_size - 1,
                                   &byte, 0);
    sr_drop_pages(handle->inode);
}

/* Programs take shared locks on the databases that they come with all the time. */
static bool is_news(const struct wish *wish, bool was_held)
{
    bool unlocks = wish->owner ? wish->range->l_type == F_UNLCK : wish->operation & LOCK_UN;
    bool shares = wish->owner ? wish->range->l_type == F_RDLCK : wish->operation & LOCK_SH;
    SR_LOCKED;
    bool counts = !unlocks && (was_held || !shares || !wish->handle->inode->is_software);
    sr_news.locks += counts;
    return counts;
}

static int set_at_home(fuse_req_t request, struct wish *wish, bool waits)
{
    int result = attempt(wish);
    bool was_held = result == -EAGAIN;
    for (int64_t pause = FIRST_PAUSE_MS; result == -EAGAIN && waits;
         pause = MIN(pause * 2, LONGEST_PAUSE_MS)) {
        if (!begin_waiting(wish)) {
            result = -EDEADLK;
            break;
        }
        sr_sleep_ms(1 + sr_wall_clock() / 1000 % pause);
        result = fuse_req_interrupted(request) || sr_caller_is_gone() ? -EINTR : attempt(wish);
    }
    end_wish(wish, result == 0);
    if (result == 0 && is_news(wish, was_held))
        sr_await_timeouts();
    if (result == 0)
        refresh(wish->handle);
    return result;
}

static void set_range(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info,
                      struct flock *range, int waits)
{
    struct sr_handle *handle = sr_handle_of(info);
    OWNER struct sr_lock_owner *owner = NULL;
    (void)number;
    pid_t process = range->l_pid;
    range->l_pid = 0;
    int result = prepare(handle);
    if (result >= 0 && (result = get_owner(handle, info->lock_owner, process, &owner)) == 0)
        result = set_at_home(request, &(struct wish){handle, owner, .range = range}, waits);
    sr_reply_result(request, result);
}

/* Home names no process for our locks. */
static pid_t find_holder(const struct sr_inode *inode, uint64_t asker, const struct flock *held)
{
    struct sr_range range = sr_range_of(held);
    range.type = F_WRLCK;
    SR_LOCKED;
    for (const struct sr_lock_owner *owner = inode->lock_owners; owner; owner = owner->next)
        if (owner->id != asker && sr_ranges_conflict(&owner->ranges, range))
            return owner->process;
    return 0;
}

static void get_range(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info,
                      struct flock *range)
{
    struct sr_handle *handle = sr_handle_of(info);
    int fd = sr_handle_reach(handle);
    if (fd >= 0)
        sr_await_releases();
    OWNER struct sr_lock_owner *owner = find_owner(handle->inode, info->lock_owner);
    range->l_pid = 0;
    int result = fd < 0 ? fd : sr_checked(fcntl(owner ? owner->fd : fd, F_OFD_GETLK, range));
    if (result < 0) {
        sr_reply_result(request, result);
        return;
    }
    if (range->l_type != F_UNLCK && range->l_pid <= 0)
        range->l_pid = find_holder(sr_inode_of(number), info->lock_owner, range);
    fuse_reply_lock(request, range);
}

static void note_flock(struct sr_handle *handle, bool has_flock)
{
    SR_LOCKED;
    handle->inode->flocks += has_flock - handle->has_flock;
    handle->has_flock = has_flock;
}

static void set_whole(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info,
                      int operation)
{
    struct sr_handle *handle = sr_handle_of(info);
    (void)number;
    int fd = prepare(handle);
    int result = fd < 0 ? fd
                        : set_at_home(request, &(struct wish){handle, .operation = operation},
                                      !(operation & LOCK_NB));
    if (result == 0)
        note_flock(handle, !(operation & LOCK_UN));
    sr_reply_result(request, result);
}

static void await_for_ever(struct sr_inode *inode)
{
    while ((inode ? sr_await_closed_files() ?: sr_await_inode(inode) : sr_await_backlog()) < 0)
        sr_sleep_ms(RETRY_MS);
}

static void drop_when_sent(void *context)
{
    OWNER struct sr_lock_owner *owner = context;
    await_for_ever(NULL);
}

int sr_locks_drop_owner(struct sr_inode *inode, uint64_t id)
{
    OWNER struct sr_lock_owner *owner = find_owner(inode, id);
    if (!owner)
        return 0;
    int result = sr_await_closed_files() ?: sr_await_inode(inode);
    unlist(inode, owner);
    if (result < 0) {
        while (sr_start_thread(drop_when_sent, owner) < 0)
            sr_sleep_ms(RETRY_MS);
        owner = NULL;
    }
    return result;
}

static struct sr_lock_owner *owner_made_by(const struct sr_handle *handle)
{
    SR_LOCKED;
    struct sr_lock_owner *owner = handle->inode->lock_owners;
    while (owner && owner->handle != handle)
        owner = owner->next;
    if (owner)
        owner->references++;
    return owner;
}

void sr_locks_drop_handle(struct sr_handle *handle)
{
    if (handle->has_flock) {
        await_for_ever(handle->inode);
        flock(handle->fd, LOCK_UN);
        note_flock(handle, false);
    }
    for (;;) {
        OWNER struct sr_lock_owner *owner = owner_made_by(handle);
        if (!owner)
            return;
        await_for_ever(handle->inode);
        unlist(handle->inode, owner);
    }
}

void sr_add_lock_operations(struct fuse_lowlevel_ops *table)
{
    table->getlk = get_range;
    table->setlk = set_range;
    table->flock = set_whole;
}
