/* --stage-in: copies from home to local disk before the job starts. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

struct sr_stage_in_plan {
    const struct sr_strv *paths;
    const char *home;    /* where relative paths start, without links in it */
    const char *scratch; /* takes all that does not go into the overlay */
    const char *upper;   /* the overlay's upper layer, not yet mounted; or NULL */
    const char *state_dir;
    bool sends_scratch_home;
};

/* Call as root, after sr_user_select(). Reads only with the user's rights. */
int sr_stage_in(const struct sr_stage_in_plan *plan, struct sr_error *err);

struct sr_ledger;

/* Gives a copy in scratch the attributes of its source. With a ledger, it stays on the node unless
 * the job changes it. */
int sr_stage_in_finish(int scratch, struct sr_ledger *ledger, const char *source,
                       const struct stat *status, const char *path, struct sr_error *err);
