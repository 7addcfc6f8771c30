/* Takes the job's changes into the spool where that is allowed. A call returns SR_NOT_SPOOLED where
 * the caller must go to home. */
#pragma once

#include "node/homefs/handles.h"

struct sr_caller {
    gid_t gid;
    mode_t umask;
    bool is_user; /* and not slurmstepd, which must never wait for the backlog */
};

enum { SR_CLAIMED = 2 };

/* Gives a reference to the new inode, and a handle. SR_CLAIMED is like SR_NOT_SPOOLED, but the file
 * has been created for the caller. */
int sr_cache_create(struct sr_inode *parent, const char *name, mode_t mode, int flags,
                    struct sr_caller caller, struct sr_handle **handle);
/* Notes what home made of a file that was created there. */
void sr_cache_learn(struct sr_inode *parent, mode_t mode, struct sr_caller caller,
                    const struct stat *made);

/* Opens a file that is not at home yet, or empties one that is on its way there. */
int sr_cache_open(struct sr_inode *inode, int flags, struct sr_handle **handle);
int sr_cache_empty(struct sr_handle *handle);

int sr_cache_write(struct sr_handle *handle, const char *data, size_t length, off_t offset,
                   bool appends, struct sr_caller caller);
int sr_cache_resize(struct sr_handle *handle, off_t size);
int sr_cache_set_mode(struct sr_inode *inode, mode_t mode);
int sr_cache_set_times(struct sr_inode *inode, const struct timespec times[2]);

/* Notes that the handle was closed. While the job writes through, this waits for home. */
int sr_cache_flush(struct sr_handle *handle, bool may_wait);

/* Within the file's directory, which the job may change, and over nothing but a file of its own. */
int sr_cache_rename(struct sr_inode *inode, const char *name, const char *new_name,
                    const struct sr_inode *replaced);

/* After the job has renamed or removed something, so that recovery finds the open files. */
void sr_cache_update_paths(void);
