/* Lets a job go on once it has written a checkpoint and renamed it. The rename waits in the backlog
 * behind the file, and only a lookup of one of the two names waits for it. */
#pragma once

#include "node/homefs/spooled.h"

/* Home decides the rename of a smaller file, which may be a claim, and is soon there. */
enum { SR_LEAST_RENAMED = 4 << 20 };

/* Call these with the daemon's lock. The first returns false without memory. */
bool sr_renames_add(const struct sr_spooled *file, const char *name, const char *new_name);
void sr_renames_remove(const struct sr_spooled *file);
bool sr_is_being_renamed(const struct sr_inode *directory, const char *name);

/* For a batch that is one SR_RENAME. */
int sr_send_rename(struct sr_batch *batch);
