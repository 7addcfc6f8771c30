/* Mounts, through libmount. */
#pragma once

#include <stdbool.h>

#include "lib/util/error.h"

struct sr_mount_request {
    const char *source;
    const char *target;
    const char *type;    /* may be NULL */
    const char *options; /* may be NULL */

    /* Runs after libmount has checked that we are root, just before the mount. May be NULL. */
    int (*prepare)(void);
};

int sr_mount(const struct sr_mount_request *request, struct sr_error *err);

/* Binds one open directory or file on another, so that no path is followed a second time. */
int sr_bind(int source, int target, struct sr_error *err);

bool sr_is_mount_point(const char *path);

/* A mount point below the directory, or NULL. */
char *sr_mount_below(const char *directory);
