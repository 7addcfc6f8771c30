/* Works around the NFS client's cache of names, which can hide new files from a job. */
#pragma once

#include <stdbool.h>

/* Makes the node forget which files it has seen, or has found missing, on the NFS mount that
 * holds `path`. NFS trusts that for up to a minute, and would hide from a job what another has
 * just delivered. Follows the path as the selected user. Returns false if it is not on NFS. */
bool sr_nfs_forget_names(const char *path);
