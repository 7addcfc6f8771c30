/* Reads and writes the contents of open files, in the spool or else at home. */
#include <sys/uio.h>

#include "node/homefs/requests.h"

enum { LEAST_SERVER_COPY = 64 << 20 };

static ssize_t read_fully(int fd, char *data, size_t length, off_t offset)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < length; done += got)
        if ((got = pread(fd, data + done, length - done, offset + (off_t)done)) < 0)
            return -errno;
    return (ssize_t)done;
}

static ssize_t read_at_home(struct sr_handle *handle, char *data, size_t length, off_t offset)
{
    if (sr_software_has_copy(handle))
        return sr_checked(pread(handle->copy_fd, data, length, offset));
    int fd = sr_handle_reach(handle);
    if (fd >= 0 && fd != handle->copy_fd)
        sr_read_ahead(&handle->ahead, fd, offset, length);
    return fd < 0 ? fd : read_fully(fd, data, length, offset);
}

static void read_file(fuse_req_t request, fuse_ino_t number, size_t length, off_t offset,
                      struct fuse_file_info *info)
{
    (void)number;
    SR_FREE char *data = malloc(length + 1);
    ssize_t result = data ? sr_view_read(sr_handle_of(info), data, &length, offset) : -ENOMEM;
    if (result == SR_NOT_SPOOLED)
        length = result = read_at_home(sr_handle_of(info), data, length, offset);
    if (result < 0)
        sr_reply_result(request, result);
    else
        fuse_reply_buf(request, data, length);
}

/* An NFS client sends a whole page where part of it was written, and so would undo another node's
 * write to the rest. MPI libraries lock against that on NFS, but cannot see that this is NFS. */
static bool may_share_page(struct sr_handle *handle, size_t length, off_t offset)
{
    struct stat status;
    if (!sr_home.is_nfs || !sr_home.spans_nodes || (offset | length) % getpagesize() == 0)
        return false;
    return offset != handle->written_up_to ||
           sr_stat_at_home(handle->fd, SR_AS_CACHED, &status) < 0 || status.st_size > offset;
}

static int direct_descriptor(struct sr_handle *handle)
{
    int none = -1;
    SR_CLOSE int fd =
        handle->direct_fd < 0 ? sr_reopen_despite_mode(handle->fd, O_WRONLY | O_DIRECT) : -1;
    if (fd >= 0 && atomic_compare_exchange_strong(&handle->direct_fd, &none, fd))
        sr_take_fd(&fd);
    return handle->direct_fd < 0 ? handle->fd : handle->direct_fd;
}

/* fcntl() may have changed O_APPEND since the open, and mmap() ignores it. */
static ssize_t write_at_home(struct sr_handle *handle, const char *data, size_t length,
                             off_t offset, bool appends)
{
    int fd = sr_handle_reach_in_order(handle);
    SR_CLOSE int positional = -1;
    if (fd >= 0 && !appends && handle->flags & O_APPEND)
        fd = positional = sr_reopen_despite_mode(fd, O_WRONLY);
    else if (fd >= 0 && !appends && may_share_page(handle, length, offset))
        fd = direct_descriptor(handle);
    if (fd < 0)
        return fd;
    const struct iovec part = {(void *)data, length};
    ssize_t written = pwritev2(fd, &part, 1, offset, appends ? RWF_APPEND : 0);
    if (written < 0)
        return -errno;
    handle->written_up_to = offset + written;
    sr_handle_note_write(handle);
    return written;
}

/* Returns whether the file is open for reading too. */
static bool count_write(struct sr_handle *handle, size_t length)
{
    SR_LOCKED;
    sr_status->files += !handle->inode->was_written;
    sr_status->bytes += (long long)length;
    handle->inode->was_written = true;
    return handle->inode->readers;
}

static void write_file(fuse_req_t request, fuse_ino_t number, const char *data, size_t length,
                       off_t offset, struct fuse_file_info *info)
{
    struct sr_handle *handle = sr_handle_of(info);
    struct sr_caller caller = sr_caller_of(request);
    bool appends = info->flags & O_APPEND && !info->writepage;
    caller.is_user |= info->writepage;
    ssize_t result = sr_cache_write(handle, data, length, offset, appends, caller);
    result = result == SR_NOT_SPOOLED ? write_at_home(handle, data, length, offset, appends)
                                      : result ?: (ssize_t)length;
    if (result < 0) {
        sr_reply_result(request, result);
        return;
    }
    /* Such a write goes past the kernel's cache, which may have the file's last page. */
    if (count_write(handle, result) && sr_skips_page_cache(handle) && !info->writepage &&
        caller.is_user)
        fuse_lowlevel_notify_inval_inode(sr_session, number, offset, 0);
    fuse_reply_write(request, result);
}

/* MPI-IO has a rank sync before it reads what others wrote; see may_share_page(). */
static void sync_file(fuse_req_t request, fuse_ino_t number, int data_only,
                      struct fuse_file_info *info)
{
    struct stat status;
    int fd = sr_await_closed_files() ?: sr_handle_reach(sr_handle_of(info));
    int result = fd < 0 ? fd : sr_checked(data_only ? fdatasync(fd) : fsync(fd));
    if (result == 0 && sr_home.spans_nodes && sr_reads(sr_handle_of(info)->flags)) {
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        result = sr_stat_at_home(fd, SR_FROM_SERVER, &status);
        sr_drop_pages(sr_inode_of(number));
    }
    sr_reply_result(request, result);
}

static void allocate(fuse_req_t request, fuse_ino_t number, int mode, off_t offset, off_t length,
                     struct fuse_file_info *info)
{
    if (mode & ~FALLOC_FL_KEEP_SIZE)
        sr_give_up_checksums(sr_inode_of(number));
    int fd = sr_prepare_change(sr_inode_of(number)) ?: sr_handle_reach(sr_handle_of(info));
    sr_reply_result(request, fd < 0 ? fd : sr_checked(fallocate(fd, mode, offset, length)));
}

static void find_hole(fuse_req_t request, fuse_ino_t number, off_t offset, int whence,
                      struct fuse_file_info *info)
{
    (void)number;
    int fd = sr_handle_reach(sr_handle_of(info));
    off_t found = fd < 0 ? -1 : lseek(fd, offset, whence);
    if (found < 0)
        sr_reply_result(request, fd < 0 ? fd : -errno);
    else
        fuse_reply_lseek(request, found);
}

/* A file server can copy a large file without sending it across the link and back. For any other,
 * the kernel falls back to reads and writes. */
static void copy_range(fuse_req_t request, fuse_ino_t from_number, off_t from_offset,
                       struct fuse_file_info *from_info, fuse_ino_t to_number, off_t to_offset,
                       struct fuse_file_info *to_info, size_t length, int flags)
{
    struct stat status;
    (void)to_number;
    if (sr_view_stat(sr_inode_of(from_number), SR_AS_CACHED, &status) < 0 ||
        status.st_size < LEAST_SERVER_COPY || length < LEAST_SERVER_COPY / 8) {
        sr_reply_result(request, -EOPNOTSUPP);
        return;
    }
    int from = sr_handle_reach(sr_handle_of(from_info));
    int to = from < 0 ? from : sr_handle_reach_in_order(sr_handle_of(to_info));
    ssize_t copied =
        to < 0 ? -1 : copy_file_range(from, &from_offset, to, &to_offset, length, flags);
    if (copied < 0) {
        sr_reply_result(request, to < 0 ? to : -errno);
        return;
    }
    sr_handle_note_write(sr_handle_of(to_info));
    count_write(sr_handle_of(to_info), copied);
    fuse_reply_write(request, copied);
}

static void control(fuse_req_t request, fuse_ino_t number, unsigned command, void *argument,
                    struct fuse_file_info *info, unsigned flags, const void *input,
                    size_t input_size, size_t output_size)
{
    (void)number, (void)command, (void)argument, (void)info, (void)flags;
    (void)input, (void)input_size, (void)output_size;
    sr_reply_result(request, -ENOTTY);
}

void sr_add_data_operations(struct fuse_lowlevel_ops *table)
{
    table->read = read_file;
    table->write = write_file;
    table->fsync = sync_file;
    table->fallocate = allocate;
    table->lseek = find_hole;
    table->copy_file_range = copy_range;
    table->ioctl = control;
}
