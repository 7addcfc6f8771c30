/* The daemon is one process to home, so each owner of fcntl locks in the job gets a descriptor of
 * its own there, with open file description locks. A wait for a lock polls, so that a signal ends
 * it. */
#include "node/homefs/locks.h"

#include <sys/file.h>
#include <sys/param.h>

#include "lib/util/clock.h"
#include "node/homefs/backlog.h"

enum { FIRST_PAUSE_MS = 2, LONGEST_PAUSE_MS = 256, RETRY_MS = 1000 };

struct sr_lock_owner {
    uint64_t id;
    pid_t process;
    int fd;
    int references;                 /* the inode's list, and requests */
    const struct sr_handle *handle; /* the kernel tells of no close for a lock that is a handle's */
    struct sr_lock_owner *next;
};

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
    free(*owner);
}

#define OWNER SR_CLEANUP(owner_putp)

/* By its id, or else the nth. */
static struct sr_lock_owner *find_owner(const struct sr_inode *inode, const uint64_t *id, int nth)
{
    SR_LOCKED;
    struct sr_lock_owner *owner = inode->lock_owners;
    while (owner && (id ? owner->id != *id : nth-- > 0))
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
    if ((*owner = find_owner(inode, &id, 0)))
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
        **owner =
            (struct sr_lock_owner){id, process, sr_take_fd(&fd), 1, handle, inode->lock_owners};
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
    int result = settle(handle->inode);
    if (result < 0)
        return result;
    sr_await_releases();
    return sr_caller_is_gone() ? -EINTR : sr_handle_reach(handle);
}

static int attempt(int fd, struct flock *range, int operation)
{
    int result = sr_checked(range ? fcntl(fd, F_OFD_SETLK, range) : flock(fd, operation | LOCK_NB));
    return result == -EACCES ? -EAGAIN : result;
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

static int set_at_home(fuse_req_t request, const struct sr_handle *handle, int fd,
                       struct flock *range, int operation, bool waits)
{
    int result;
    for (int64_t pause = FIRST_PAUSE_MS;
         (result = attempt(fd, range, operation)) == -EAGAIN && waits;
         pause = MIN(pause * 2, LONGEST_PAUSE_MS)) {
        if (fuse_req_interrupted(request) || sr_caller_is_gone())
            return -EINTR;
        sr_sleep_ms(1 + sr_wall_clock() / 1000 % pause);
    }
    if (result == 0)
        refresh(handle);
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
        result = set_at_home(request, handle, owner->fd, range, 0, waits);
    sr_reply_result(request, result);
}

/* Home names no process for our locks. The holder is the one owner that does not see the lock. */
static pid_t find_holder(const struct sr_inode *inode, const struct flock *held)
{
    for (int nth = 0;; nth++) {
        OWNER struct sr_lock_owner *owner = find_owner(inode, NULL, nth);
        struct flock seen = {.l_type = F_WRLCK, .l_start = held->l_start, .l_len = held->l_len};
        if (!owner || (fcntl(owner->fd, F_OFD_GETLK, &seen) == 0 && seen.l_type == F_UNLCK))
            return owner ? owner->process : 0;
    }
}

static void get_range(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info,
                      struct flock *range)
{
    struct sr_handle *handle = sr_handle_of(info);
    int fd = sr_handle_reach(handle);
    if (fd >= 0)
        sr_await_releases();
    OWNER struct sr_lock_owner *owner = find_owner(handle->inode, &info->lock_owner, 0);
    range->l_pid = 0;
    int result = fd < 0 ? fd : sr_checked(fcntl(owner ? owner->fd : fd, F_OFD_GETLK, range));
    if (result < 0) {
        sr_reply_result(request, result);
        return;
    }
    if (range->l_type != F_UNLCK && range->l_pid <= 0)
        range->l_pid = find_holder(sr_inode_of(number), range);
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
    int result =
        fd < 0 ? fd : set_at_home(request, handle, fd, NULL, operation, !(operation & LOCK_NB));
    if (result == 0)
        note_flock(handle, !(operation & LOCK_UN));
    sr_reply_result(request, result);
}

static int await_backlog(void)
{
    SR_LOCKED;
    return sr_backlog_await_all();
}

static void await_for_ever(struct sr_inode *inode)
{
    while ((inode ? sr_await_closed_files() ?: sr_await_inode(inode) : await_backlog()) < 0)
        sr_sleep_ms(RETRY_MS);
}

static void drop_when_sent(void *context)
{
    OWNER struct sr_lock_owner *owner = context;
    await_for_ever(NULL);
}

int sr_locks_drop_owner(struct sr_inode *inode, uint64_t id)
{
    OWNER struct sr_lock_owner *owner = find_owner(inode, &id, 0);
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
