/* Answers reads and stats from the spool's records, laid over what home has. */
#include "node/homefs/view.h"

#include <sys/param.h>

#include "node/homefs/shown.h"

static int read_run(const struct sr_file_change *run, size_t count, char *data, size_t length,
                    off_t offset)
{
    size_t at = 0;
    for (size_t above = count; above - at > 1;) {
        size_t middle = (at + above) / 2;
        *(run[middle].offset <= offset ? &at : &above) = middle;
    }
    for (int result; length > 0; at++) {
        size_t skip = offset - run[at].offset, part = MIN(run[at].length - skip, length);
        if ((result = sr_spool_read(&run[at], skip, data, part)) < 0)
            return result;
        data += part;
        offset += (off_t)part;
        length -= part;
    }
    return 0;
}

/* The spool serves a file that was written from front to back. For any other, home does. */
int sr_view_read(struct sr_handle *handle, char *data, size_t *length, off_t offset)
{
    SR_LOCKED;
    struct sr_spooled *file = handle->inode->spooled;
    if (!sr_is_unsent(file))
        return SR_NOT_SPOOLED;
    size_t start = MAX(file->run_start, file->first_unsent), count = file->changes.count - start;
    const struct sr_file_change *run = file->changes.items + start;
    off_t end = MIN(offset + (off_t)*length, file->shown.st_size);
    if (end <= offset && file->append_fd < 0) {
        *length = 0;
        return 0;
    }
    if (count && end > offset && offset >= run->offset &&
        end <= run[count - 1].offset + run[count - 1].length) {
        *length = end - offset;
        return read_run(run, count, data, *length, offset);
    }
    file->is_bypassed |= handle->spooled && handle->flags & O_ACCMODE;
    return SR_NOT_SPOOLED;
}

static void overlay(const struct sr_spooled *unsent, struct stat *status)
{
    status->st_size = unsent->shown.st_size;
    status->st_blocks = unsent->shown.st_blocks;
    status->st_mtim = unsent->shown.st_mtim;
    status->st_ctim = unsent->shown.st_ctim;
    if (unsent->has_unsent_mode)
        status->st_mode = unsent->shown.st_mode;
    if (unsent->has_unsent_atime)
        status->st_atim = unsent->shown.st_atim;
}

/* A batch that ends between our two looks would leave us with a status from before it. */
int sr_view_stat_open(struct sr_inode *inode, int fd, enum sr_freshness freshness,
                      struct stat *status)
{
    SR_CLOSE int opened = -1;
    SR_LOCKED;
    for (uint64_t seen = UINT64_MAX; !inode->is_new;) {
        bool is_unsent = sr_is_unsent(inode->spooled);
        /* NFS may have seen a claimed file while it was still empty. */
        if (seen != UINT64_MAX && !is_unsent && freshness != SR_FROM_SERVER &&
            sr_shown_is_later(status)) {
            freshness = SR_FROM_SERVER;
            seen = UINT64_MAX;
        }
        if (seen == inode->batches || (seen != UINT64_MAX && is_unsent)) {
            bool is_own =
                sr_shown_apply(status) || is_unsent || (S_ISDIR(inode->type) && inode->is_changed);
            sr_home_advance_clock(status);
            if (!is_own)
                sr_news_see_change(sr_to_nanoseconds(status->st_ctim));
            if (is_unsent)
                overlay(inode->spooled, status);
            /* Python looks for new modules only when a directory's mtime has changed. */
            if (inode->new_children && inode->child_added > sr_to_nanoseconds(status->st_mtim))
                status->st_mtim = status->st_ctim = sr_to_timespec(inode->child_added);
            return 0;
        }
        seen = inode->batches;
        pthread_mutex_unlock(&sr_homefs_lock);
        if (fd < 0)
            fd = opened = sr_inode_open(inode, O_PATH);
        int result =
            fd < 0 ? fd : sr_stat_at_home(fd, is_unsent ? SR_AS_CACHED : freshness, status);
        pthread_mutex_lock(&sr_homefs_lock);
        if (result < 0)
            return result;
    }
    *status = inode->spooled->shown;
    return 0;
}

int sr_view_stat(struct sr_inode *inode, enum sr_freshness freshness, struct stat *status)
{
    return sr_view_stat_open(inode, -1, freshness, status);
}
