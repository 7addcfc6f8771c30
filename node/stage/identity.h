/* A ledger knows a local file by its inode and ctime, which a copy of the tree does not keep. So
 * before a finished job's tree is copied, each file gets the two as an extended attribute. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/util/error.h"

/* As root. Safe to repeat. */
int sr_identity_pin_all(const char *tree, struct sr_error *err);

bool sr_identity_is_pinned(int tree);

/* Puts the pinned inode and ctime of a name in the directory into `status`, if it has them. */
void sr_identity_apply(int directory, const char *name, struct stat *status);
