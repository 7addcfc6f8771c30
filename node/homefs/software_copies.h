/* The user's copies of software files, on the scratch disk. They outlive the job, and the user's
 * other daemons share them. A copy's name says which version of which file it holds, so none is
 * ever out of date, and any may be removed at any time. */
#pragma once

#include "node/homefs/inodes.h"

/* Turns the software cache off if the directory cannot be used. */
void sr_copies_start(void);
/* Root empties the cache that was used longest ago first. */
void sr_copies_note_use(void);

/* Opens the copy of the file, with its status, and fetches it first if need be. A job that is
 * waiting passes a function to call before that; only its files may push older copies out. A
 * negative result means that there is no copy. Closing the file at home takes a round trip, so that
 * is left in *source. */
int sr_copies_open(struct sr_inode *inode, void (*before_wait)(struct sr_inode *inode),
                   struct stat *status, int *source);

/* For a small file of another kind beside the copies. Readers see the old content or the new. */
void sr_copies_save(const char *name, const char *data, size_t length);
