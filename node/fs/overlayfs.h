/* Mounts an overlayfs over a directory, so that writes there land on local disk. The overlay
 * mode and a job's private /tmp both use it. */
#pragma once

#include <sys/stat.h>

#include "lib/util/error.h"

/* Makes the upper layer and overlayfs's own directory in `layers`. */
int sr_overlayfs_make_layers(const char *layers, struct sr_error *err);

/* Mounts the overlay over `lower`, a directory that the selected user has opened. */
int sr_overlayfs_mount(int lower, const char *layers, struct sr_error *err);

/* Makes an overlay look at home anew. It otherwise answers ESTALE for a file that was replaced. */
int sr_overlayfs_refresh(int directory, struct sr_error *err);
