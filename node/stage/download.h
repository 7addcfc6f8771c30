/* --stage-in=NAME:PATH: copies from mounts to the top of scratch, many pieces at a time. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

struct sr_download_plan {
    const struct sr_strv *sources; /* absolute, without ".." */
    const char *scratch;
    int64_t reserve; /* bytes of the disk that must stay free */
    const char *state_dir;
    bool sends_scratch_home;

    /* Is told how many bytes of the disk must be free, before it is measured; or NULL. */
    void (*make_room)(const void *context, int64_t bytes);
    const void *context;
};

/* Call as root, after sr_user_select(). Reads and writes only with the user's rights, and writes
 * nothing unless all of it fits. */
int sr_download(const struct sr_download_plan *plan, struct sr_error *err);
