/* Lists directories. A listing waits for the backlog. So it needs nothing added, and of two jobs
 * that each close a file and then count them, at least one sees both. */
#include "node/homefs/backlog.h"
#include "node/homefs/requests.h"
#include "node/homefs/shown.h"

struct listing {
    DIR *directory;
    off_t offset;
    pthread_mutex_t lock; /* a caller that was killed may leave a request running */
};

static struct listing *listing_of(const struct fuse_file_info *info)
{
    return (struct listing *)(uintptr_t)info->fh; // NOLINT
}

static void close_listing(struct listing *listing)
{
    closedir(listing->directory);
    free(listing);
}

/* tar fails if a directory changes while it has it open. A refusal is for the listing to report. */
static void await_new_children(const struct sr_inode *directory)
{
    SR_LOCKED;
    if (directory->new_children)
        sr_backlog_await_events();
}

static void open_directory(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    await_new_children(sr_inode_of(number));
    SR_FREE struct listing *listing = malloc(sizeof(*listing));
    SR_CLOSE int fd =
        listing ? sr_inode_open(sr_inode_of(number), O_RDONLY | O_DIRECTORY) : -ENOMEM;
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        sr_reply_result(request, fd < 0 ? fd : -errno);
        return;
    }
    sr_take_fd(&fd);
    *listing = (struct listing){directory, 0, PTHREAD_MUTEX_INITIALIZER};
    info->fh = (uintptr_t)SR_TAKE(listing);
    if (fuse_reply_open(request, info) != 0)
        close_listing(listing_of(info));
}

static ino_t shown_number(const struct sr_inode *directory, ino_t number)
{
    SR_LOCKED;
    return sr_shown_number(directory == &sr_root_inode ? sr_home.device : directory->id.device,
                           number);
}

/* Returns how much of the buffer it has filled. */
static int fill(fuse_req_t request, const struct sr_inode *inode, struct listing *listing,
                off_t offset, char *buffer, size_t size)
{
    size_t used = 0;
    SR_HOLDING(&listing->lock);
    if (offset != listing->offset || offset == 0)
        seekdir(listing->directory, listing->offset = offset);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing->directory);
        if (!entry)
            return used ? (int)used : -errno;
        const struct stat status = {.st_ino = shown_number(inode, entry->d_ino),
                                    .st_mode = DTTOIF(entry->d_type)};
        size_t needed = fuse_add_direntry(request, buffer + used, size - used, entry->d_name,
                                          &status, entry->d_off);
        listing->offset = entry->d_off;
        if (needed > size - used)
            return (int)used;
        used += needed;
    }
}

/* While home refuses the backlog, the job can still see what is there. */
static void read_directory(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                           struct fuse_file_info *info)
{
    const struct sr_inode *inode = sr_inode_of(number);
    SR_FREE char *buffer = malloc(size);
    int result = !buffer ? -ENOMEM : offset == 0 ? sr_await_closed_files() : 0;
    pthread_mutex_lock(&sr_homefs_lock);
    bool can_list = buffer && (result == 0 || inode->new_children == 0);
    pthread_mutex_unlock(&sr_homefs_lock);
    if (can_list)
        result = fill(request, inode, listing_of(info), offset, buffer, size);
    if (result < 0)
        sr_reply_result(request, result);
    else
        fuse_reply_buf(request, buffer, result);
}

static void sync_directory(fuse_req_t request, fuse_ino_t number, int data_only,
                           struct fuse_file_info *info)
{
    (void)number;
    (void)data_only;
    sr_reply_result(request, sr_await_closed_files()
                                 ?: sr_checked(fsync(dirfd(listing_of(info)->directory))));
}

static void release_directory(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    (void)number;
    close_listing(listing_of(info));
    sr_reply_result(request, 0);
}

void sr_add_listing_operations(struct fuse_lowlevel_ops *table)
{
    table->opendir = open_directory;
    table->readdir = read_directory;
    table->fsyncdir = sync_directory;
    table->releasedir = release_directory;
}
