/* Answers the job's requests about software from the cache, as docs/dev/cached.md explains. Each
 * returns SR_NOT_CACHED where the caller must go to home. */
#pragma once

#include "node/homefs/handles.h"
#include "node/homefs/software_known.h"

enum { SR_SOFTWARE_TIMEOUT_MS = 1000 }; /* for which the kernel may keep a name or a status */

void sr_software_start(void);

/* Gives a reference. */
int sr_software_look_up(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                        struct stat *status, double *timeout);
int sr_software_stat(struct sr_inode *inode, struct stat *status, double *timeout);
int sr_software_list(struct sr_inode *directory, struct sr_entries **entries);
int sr_software_read_link(struct sr_inode *inode, char **target);
int sr_software_access(struct sr_inode *inode, int rights);

/* Sets *is_newer if the kernel may have an older status than that of what is opened, here or else
 * at home. */
int sr_software_open(struct sr_inode *inode, int flags, struct sr_handle **handle, bool *is_newer);
void sr_software_close(struct sr_handle *handle);

/* Whether the handle has a copy, and that is still what home has. */
bool sr_software_has_copy(const struct sr_handle *handle);
/* The last status of a file that is gone from home, and of which the job has a copy open. */
int sr_software_stat_removed(struct sr_inode *inode, struct stat *status);

/* Call before the job removes or replaces a name. */
void sr_software_prepare_removal(struct sr_inode *parent, const char *name);
