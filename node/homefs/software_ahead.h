/* Learns and fetches software before the job asks for it, many files at a time. Call these with the
 * daemon's lock. None but the last waits. */
#pragma once

#include "node/homefs/inodes.h"

/* Stored letters. */
enum sr_use { SR_USE_STATUS = 's', SR_USE_LISTING = 'l', SR_USE_CONTENT = 'c', SR_USE_EXEC = 'x' };

/* Prepares for that use of a path below `base`, which may be empty. */
void sr_ahead_prepare(struct sr_inode *base, const char *path, enum sr_use use, bool goes_first);
bool sr_ahead_is_preparing(void);

/* Has `found` called, with the lock, for the directory at a path below home if that is software. */
void sr_ahead_find(const char *path, void (*found)(struct sr_inode *directory));

/* For when the job has had to wait in a directory: first its files, and then the rest of its
 * package. */
void sr_ahead_explore(struct sr_inode *directory);
/* The same for when it has had to wait for a file's contents. */
void sr_ahead_explore_around(const struct sr_inode *file);

/* NFS would keep a removed file that we have open under another name. Call this once the directory
 * is marked as changed. */
void sr_ahead_await_visitors(struct sr_inode *directory);
