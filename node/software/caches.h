/* The users' software caches on one scratch disk, as root sees them. sregion-homefs fills them, and
 * copes with any file vanishing. `base` is our directory on that disk. Call these as root. */
#pragma once

#include "lib/config/config.h"
#include "node/fs/user.h"

/* Below `base`, beside the runs' directories. */
#define SR_SOFTWARE_DIR "software"

/* Returns a descriptor of the user's cache, which is made if need be, and the bytes that it may
 * hold. Growing to those leaves the job the `tmp_bytes` that it has asked for. */
int sr_software_cache_open(const struct sr_config *config, const char *base,
                           const struct sr_user *user, int64_t tmp_bytes, int64_t *limit,
                           struct sr_error *err);

/* Keeps the caches together within their limit, and smaller than the room that is left for jobs.
 * It takes a few system calls for each user while they are, so it may be called often. */
void sr_software_caches_trim(const struct sr_config *config, const char *base);

/* Removes copies until the disk has so many bytes free. Returns whether it removed any. */
bool sr_software_caches_make_room(const char *base, int64_t bytes);
