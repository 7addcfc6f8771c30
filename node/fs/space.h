/* How much a disk holds, and how much of that a user can still have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both are 0 for a disk that cannot be measured. So is the first when no inode is left. */
int64_t sr_free_bytes(const char *path);
int64_t sr_disk_bytes(const char *path);

bool sr_has_free_inodes(const char *path);
