/* Makes and frees handles, and keeps a list of those that have written straight to home. */
#include "node/homefs/handles.h"

#include "lib/util/clock.h"
#include "node/homefs/backlog.h"

enum { WRITE_BACK_MS = 1000 };

static TAILQ_HEAD(, sr_handle) writers = TAILQ_HEAD_INITIALIZER(writers);
static pthread_cond_t flusher_has_left = PTHREAD_COND_INITIALIZER;

int sr_handle_open(struct sr_inode *inode, int fd, int flags, struct sr_handle **handle)
{
    SR_CLOSE int own = fd;
    SR_FREE struct sr_handle *made = malloc(sizeof(*made));
    int result = made ? sr_inode_hold(inode, fd) : -ENOMEM;
    if (result < 0)
        return result;
    *made = (struct sr_handle){inode, .flags = flags, .fd = sr_take_fd(&own), .copy_fd = -1,
                               .direct_fd = -1};
    *handle = SR_TAKE(made);
    SR_LOCKED;
    inode->readers += sr_reads(flags);
    return 0;
}

void sr_handle_attach(struct sr_handle *handle, struct sr_spooled *file)
{
    if (!handle->spooled)
        file->handles++;
    handle->spooled = file;
}

struct sr_handle *sr_handle_make(struct sr_inode *inode, int flags)
{
    struct sr_handle *handle = malloc(sizeof(*handle));
    if (!handle)
        return NULL;
    *handle = (struct sr_handle){inode, .flags = flags, .fd = -1, .copy_fd = -1, .direct_fd = -1};
    inode->opens++;
    inode->references++;
    inode->readers += sr_reads(flags);
    return handle;
}

struct sr_handle *sr_handle_open_spooled(struct sr_spooled *file, int flags)
{
    struct sr_handle *handle = sr_handle_make(file->inode, flags);
    if (handle)
        sr_handle_attach(handle, file);
    return handle;
}

void sr_handle_close(struct sr_handle *handle)
{
    SR_CLOSE int fd = handle->fd;
    SR_CLOSE int direct_fd = handle->direct_fd;
    SR_CLOSE int held = -1;
    SR_LOCKED;
    while (handle->flushers)
        sr_wait(&flusher_has_left, &sr_homefs_lock);
    if (handle->link.tqe_prev)
        TAILQ_REMOVE(&writers, handle, link);
    if (handle->spooled)
        handle->spooled->handles--;
    sr_queue_let_go(handle->spooled);
    handle->inode->readers -= sr_reads(handle->flags);
    held = sr_inode_release(handle->inode);
    free(handle);
}

int sr_await_inode(struct sr_inode *inode)
{
    SR_LOCKED;
    return sr_backlog_await_file(inode->spooled);
}

int sr_await_closed_files(void)
{
    SR_LOCKED;
    return sr_backlog_await_events();
}

int sr_await_backlog(void)
{
    SR_LOCKED;
    return sr_backlog_await_all();
}

static int spooled_descriptor(const struct sr_handle *handle)
{
    SR_LOCKED;
    return handle->spooled->fd;
}

int sr_handle_reach(struct sr_handle *handle)
{
    int result = sr_await_inode(handle->inode), none = -1;
    if (result < 0 || handle->fd >= 0)
        return result ?: handle->fd;
    SR_CLOSE int fd = sr_inode_open(handle->inode, handle->flags & O_ACCMODE);
    /* A library that is replaced while a program uses it stays whole for that program. */
    if ((fd == -EACCES || fd == -ESTALE) && handle->copy_fd >= 0)
        return handle->copy_fd;
    if (fd == -EACCES && handle->spooled)
        fd = sr_reopen_despite_mode(spooled_descriptor(handle), handle->flags & O_ACCMODE);
    if (fd < 0)
        return fd;
    if (atomic_compare_exchange_strong(&handle->fd, &none, fd))
        sr_take_fd(&fd);
    return handle->fd;
}

int sr_prepare_change(struct sr_inode *inode)
{
    SR_LOCKED;
    inode->is_changed = true;
    int result = sr_backlog_await_events() ?: sr_backlog_await_file(inode->spooled);
    if (inode->spooled)
        inode->spooled->has_direct_change = true;
    if (inode->spooled && !sr_is_unsent(inode->spooled))
        inode->spooled->has_changed = false;
    return result;
}

/* Before the wait, or another of the job's writers would spool more meanwhile. */
void sr_give_up_checksums(struct sr_inode *inode)
{
    SR_LOCKED;
    inode->lacks_checksums = true;
}

int sr_handle_reach_in_order(struct sr_handle *handle)
{
    sr_give_up_checksums(handle->inode);
    return sr_prepare_change(handle->inode) ?: sr_handle_reach(handle);
}

/* NFS keeps written pages to itself for half a minute, and `tail -f` at home would not see them. */
static void write_back_forever(void *unused)
{
    (void)unused;
    for (;;) {
        sr_sleep_ms(WRITE_BACK_MS);
        sr_handles_write_back(false);
    }
}

void sr_handle_note_write(struct sr_handle *handle)
{
    static bool has_started;
    SR_LOCKED;
    has_started = has_started || sr_start_thread(write_back_forever, NULL) == 0;
    handle->is_dirty = handle->needs_flush = true;
    handle->inode->lacks_checksums = true; /* again, if the file was emptied during the wait */
    handle->inode->cached_ctime = 0;
    if (!handle->link.tqe_prev)
        TAILQ_INSERT_TAIL(&writers, handle, link);
}

/* Neither call takes from the handle an error that its close() is to report. */
static int write_back(int fd, bool waits)
{
    if (!waits)
        return sr_checked(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    return sr_checked(close(dup(fd)));
}

int sr_handles_write_back(bool waits)
{
    struct sr_handle *handle;
    int result = 0;
    SR_LOCKED;
    TAILQ_FOREACH (handle, &writers, link) {
        if (waits ? !handle->needs_flush : !handle->is_dirty)
            continue;
        handle->is_dirty = false;
        handle->flushers++;
        pthread_mutex_unlock(&sr_homefs_lock);
        int error = write_back(handle->fd, waits);
        pthread_mutex_lock(&sr_homefs_lock);
        result = result ?: error;
        handle->flushers--;
        pthread_cond_broadcast(&flusher_has_left);
    }
    return result;
}
