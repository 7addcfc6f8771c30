/* software_paths, as one user's sregion-homefs needs them. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* Adds each of `paths` as an absolute pattern for fnmatch(), with the links resolved that lead to
 * `covered`, which is home_path without links. "~/" is the home of the user of sr_user_select(); if
 * that user has none, such a pattern is left out. Call as root. */
int sr_software_patterns(const struct sr_strv *paths, const char *covered, struct sr_strv *patterns,
                         struct sr_error *err);

/* The same for one path, with the user's home given. NULL without memory. */
char *sr_software_pattern(const char *path, const char *home, const char *covered);
