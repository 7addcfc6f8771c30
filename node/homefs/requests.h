/* What the handlers of the kernel's requests have in common. Each file of handlers fills in its
 * part of the table.
 *
 * As a rule the kernel is told to cache no names and no attributes. Home's own client does that, so
 * the job sees them as fresh as it would there. */
#pragma once

#include "node/homefs/cache.h"
#include "node/homefs/loop.h"
#include "node/homefs/software.h"
#include "node/homefs/view.h"

void sr_add_name_operations(struct fuse_lowlevel_ops *table);
void sr_add_attribute_operations(struct fuse_lowlevel_ops *table);
void sr_add_open_operations(struct fuse_lowlevel_ops *table);
void sr_add_data_operations(struct fuse_lowlevel_ops *table);
void sr_add_listing_operations(struct fuse_lowlevel_ops *table);

/* As access() does. */
int sr_check_access(struct sr_inode *inode, int rights);

static inline struct sr_inode *sr_inode_of(fuse_ino_t number)
{
    return number == FUSE_ROOT_ID ? &sr_root_inode : (struct sr_inode *)(uintptr_t)number; // NOLINT
}

static inline fuse_ino_t sr_number_of(const struct sr_inode *inode)
{
    return inode == &sr_root_inode ? FUSE_ROOT_ID : (uintptr_t)inode;
}

static inline struct sr_handle *sr_handle_of(const struct fuse_file_info *info)
{
    return (struct sr_handle *)(uintptr_t)info->fh; // NOLINT
}

static inline struct sr_caller sr_caller_of(fuse_req_t request)
{
    const struct fuse_ctx *context = fuse_req_ctx(request);
    return (struct sr_caller){context->gid, context->umask, context->uid == sr_home.uid};
}

static inline void sr_reply_result(fuse_req_t request, long result)
{
    if (result == -ESTALE) {
        SR_LOCKED;
        sr_news.locks++;
    }
    fuse_reply_err(request, result < 0 ? (int)-result : 0);
}

/* An O_PATH descriptor, once home has all that the job did to the file so far. */
static inline int sr_reach(struct sr_inode *inode)
{
    return sr_await_inode(inode) ?: sr_inode_open(inode, O_PATH);
}

/* The same for a call that changes something. */
static inline int sr_reach_in_order(struct sr_inode *inode)
{
    return sr_prepare_change(inode) ?: sr_inode_open(inode, O_PATH);
}

/* Writes what is dirty in the kernel's cache of the file, and drops the rest. */
static inline void sr_drop_pages(const struct sr_inode *inode)
{
    fuse_lowlevel_notify_inval_inode(sr_session, sr_number_of(inode), 0, 0);
}

/* After newgrp or sg. The daemon cannot take another group, but it can give a file to one. */
static inline void sr_give_callers_group(int directory, const char *name, struct sr_caller caller)
{
    struct stat status;
    if (caller.gid != sr_home.gid && fstat(directory, &status) == 0 &&
        !(status.st_mode & S_ISGID) &&
        fchownat(directory, name, (uid_t)-1, caller.gid, AT_SYMLINK_NOFOLLOW) < 0)
        sr_homefs_notice("cannot give \"%s\" to the group %u: %m", name, caller.gid);
}
