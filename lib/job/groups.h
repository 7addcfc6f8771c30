/* The names of a user's groups, which decide the mounts that the user may have. */
#pragma once

#include <sys/types.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* Adds the names of a user's groups. This asks the name service, so it may block. */
int sr_user_groups(uid_t uid, struct sr_strv *names, struct sr_error *err);
