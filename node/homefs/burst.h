/* Spares a job that makes many files in a directory the round trip for looking each name up first.
 * The daemon lists the directory, and takes a name that is not listed for missing. It trusts that
 * for a few seconds, and only until the job has any news. Call these with the daemon's lock. */
#pragma once

#include "node/homefs/inodes.h"

/* May give up the lock to list the directory. */
bool sr_burst_rules_out(struct sr_inode *directory, const char *name);

/* Home has no such name. That is news, unless the job was only about to make it. */
void sr_burst_note_missing(const struct sr_inode *directory, const char *name);
/* Call before the job makes a name in any way. Returns whether the burst is a long one. */
bool sr_burst_note_making(struct sr_inode *directory, const char *name);
void sr_burst_note_new_directory(struct sr_inode *directory, const struct stat *status,
                                 const struct sr_news_mark *before);

/* A name has been claimed through the stream, and the directory had these ctimes around that. If
 * nobody else had changed it, the listing is as good as new. */
void sr_burst_note_claim(struct sr_inode *directory, const struct sr_news_mark *before,
                         int64_t ctime_before, int64_t ctime_after);

/* After sr_burst_note_making(): the directory's path, if the job was just seen to have the right to
 * make files there; or NULL. */
const char *sr_burst_path(const struct sr_inode *directory);
void sr_burst_note_path(struct sr_inode *directory, const char *path, uint64_t answers_before);

/* Whether the job is making files one after the other, and removes or renames none in between. */
bool sr_burst_is_on(void);
void sr_burst_end(void);
