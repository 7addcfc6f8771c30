/* flock and fcntl locks, which are taken at home. A lock is given up only when all that the job
 * wrote under it is there. */
#pragma once

#include "node/homefs/requests.h"

void sr_add_lock_operations(struct fuse_lowlevel_ops *table);

/* When a process closes any descriptor of the file. After a failure its locks go later, once
 * home has the backlog. */
int sr_locks_drop_owner(struct sr_inode *inode, uint64_t owner);

/* When a handle goes. This waits for as long as home refuses the backlog. */
void sr_locks_drop_handle(struct sr_handle *handle);
