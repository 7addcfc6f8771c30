/* A job has /tmp and /var/tmp to itself. What it writes there is on the scratch disk, hidden from
 * others, and gone afterwards; so it cannot fill the OS disk, which would drain the node. */
#pragma once

#include "node/run/run.h"

/* The rest of a path that lies in one of them, or NULL. */
const char *sr_below_private_tmp(const char *path);

/* Where the job's writes to that one land. */
char *sr_private_tmp_tree(const struct sr_run *run, const char *path);

/* Call in the job's mount namespace. */
int sr_private_tmp_mount_all(const struct sr_run *run, struct sr_error *err);
