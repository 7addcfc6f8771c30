/* Each request is a use of software: it may end the round, goes into the record, and sets off
 * fetching ahead if it has had to wait. */
#include "node/homefs/software.h"

#include "node/homefs/software_copies.h"
#include "node/homefs/software_record.h"
#include "node/homefs/software_roots.h"
#include "node/homefs/view.h"

struct use {
    struct sr_inode *inode; /* NULL if that is not software */
    enum sr_use kind;
};

static _Thread_local bool has_waited;

static struct use begin_use(struct sr_inode *inode, enum sr_use kind)
{
    SR_LOCKED;
    if (inode->is_software)
        sr_round_begin_use();
    return (struct use){inode->is_software ? inode : NULL, kind};
}

static void end_use(const struct use *use)
{
    if (!use->inode)
        return;
    SR_LOCKED;
    sr_record_use(use->inode, use->kind);
    sr_round_end_use(has_waited);
    has_waited = false;
}

#define USE SR_CLEANUP(end_use) const struct use

void sr_software_start(void)
{
    sr_copies_start();
    sr_round_start();
    if (sr_home.software_limit)
        sr_record_start();
}

static void note_wait(struct sr_inode *directory)
{
    SR_LOCKED;
    has_waited = true;
    if (!sr_record_note_wait(directory))
        sr_ahead_explore(directory);
}

static int tell_status(struct sr_inode *inode, struct stat *status, double *timeout)
{
    pthread_mutex_lock(&sr_homefs_lock);
    const struct sr_known *known = sr_known_of(inode);
    has_waited |= known && !known->now.has_status;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (sr_known_stat(inode, status) != 0)
        return SR_NOT_CACHED;
    SR_LOCKED;
    *timeout = sr_grant_timeout(SR_SOFTWARE_TIMEOUT_MS, sr_round_now(has_waited));
    inode->known->told_ctime = sr_to_nanoseconds(status->st_ctim);
    sr_record_use(inode, SR_USE_STATUS);
    return 0;
}

/* A miss makes the directory's listing worth having next time. */
int sr_software_look_up(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                        struct stat *status, double *timeout)
{
    USE use = begin_use(parent, SR_USE_LISTING);
    int result = use.inode ? sr_known_look_up(parent, name, inode, note_wait) : SR_NOT_CACHED;
    if (result != 0)
        return result;
    sr_software_classify(parent, *inode, name);
    return tell_status(*inode, status, timeout) == 0 ? 0
                                                     : sr_view_stat(*inode, SR_FOR_READ, status);
}

int sr_software_stat(struct sr_inode *inode, struct stat *status, double *timeout)
{
    USE use = begin_use(inode, SR_USE_STATUS);
    return use.inode ? tell_status(inode, status, timeout) : SR_NOT_CACHED;
}

int sr_software_list(struct sr_inode *directory, struct sr_entries **entries)
{
    USE use = begin_use(directory, SR_USE_LISTING);
    if (!use.inode)
        return SR_NOT_CACHED;
    pthread_mutex_lock(&sr_homefs_lock);
    const struct sr_known *known = sr_known_of(directory);
    bool must_wait = known && !known->now.entries;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (must_wait)
        note_wait(directory);
    return sr_known_list(directory, entries);
}

int sr_software_read_link(struct sr_inode *inode, char **target)
{
    USE use = begin_use(inode, SR_USE_CONTENT);
    return use.inode ? sr_known_read_link(inode, target) : SR_NOT_CACHED;
}

int sr_software_access(struct sr_inode *inode, int rights)
{
    USE use = begin_use(inode, rights == X_OK ? SR_USE_EXEC : SR_USE_STATUS);
    return use.inode ? sr_known_access(inode, rights) : SR_NOT_CACHED;
}

static void note_fetch(struct sr_inode *inode)
{
    SR_LOCKED;
    has_waited = true;
    sr_record_note_wait(inode);
    sr_ahead_explore_around(inode);
}

int sr_software_open(struct sr_inode *inode, int flags, struct sr_handle **handle, bool *is_newer)
{
    struct stat status;
    USE use = begin_use(inode, SR_USE_CONTENT);
    SR_CLOSE int fd = -1;
    SR_CLOSE int source = -1;
    if (use.inode && !(flags & (O_ACCMODE | O_TRUNC | O_DIRECT)))
        fd = sr_copies_open(inode, note_fetch, &status, &source);
    SR_LOCKED;
    static uint64_t noted_round;
    if (fd >= 0 && noted_round != sr_round_number()) {
        noted_round = sr_round_number();
        sr_copies_note_use();
    }
    struct sr_known *known = inode->known;
    int64_t changed = fd < 0 ? 0 : sr_to_nanoseconds(status.st_ctim);
    *is_newer = known && known->told_ctime && known->told_ctime != changed;
    if (fd < 0 || !known || inode->is_changed || !(*handle = sr_handle_make(inode, flags))) {
        if (known)
            known->now.has_status = false, known->told_ctime = 0;
        return SR_NOT_CACHED;
    }
    (*handle)->copy_fd = sr_take_fd(&fd);
    (*handle)->source_fd = sr_take_fd(&source);
    (*handle)->copy_ctime = changed;
    known->open_copies++;
    return 0;
}

void sr_software_close(struct sr_handle *handle)
{
    SR_CLOSE int fd = sr_take_fd(&handle->copy_fd);
    if (fd < 0)
        return;
    sr_closep(&handle->source_fd);
    SR_LOCKED;
    handle->inode->known->open_copies--;
}

bool sr_software_has_copy(const struct sr_handle *handle)
{
    const struct sr_inode *inode = handle->inode;
    SR_LOCKED;
    return handle->copy_fd >= 0 && handle->fd < 0 && !inode->is_changed && inode->fd < 0 &&
           sr_to_nanoseconds(inode->known->status.st_ctim) == handle->copy_ctime;
}

int sr_software_stat_removed(struct sr_inode *inode, struct stat *status)
{
    SR_LOCKED;
    if (!inode->known || !inode->known->open_copies)
        return -ESTALE;
    *status = inode->known->status;
    status->st_nlink = 0;
    return 0;
}

/* The file's other names get another count of links. If the job has it open, it must stay usable.
 */
void sr_software_prepare_removal(struct sr_inode *parent, const char *name)
{
    SR_INODE struct sr_inode *inode = NULL;
    SR_CLOSE int fd = -1;
    SR_LOCKED;
    parent->is_changed = true;
    sr_ahead_await_visitors(parent);
    if (!sr_root_inode.leads_to_software)
        return;
    pthread_mutex_unlock(&sr_homefs_lock);
    int result = sr_inode_look_up(parent, name, &inode, &fd);
    pthread_mutex_lock(&sr_homefs_lock);
    if (result < 0)
        return;
    inode->is_changed = true;
    if (inode->known && inode->known->open_copies && inode->fd < 0)
        inode->fd = sr_take_fd(&fd);
}
