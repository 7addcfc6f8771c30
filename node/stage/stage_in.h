/* --stage-in: copies from home to local disk before the job starts. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

struct sr_ledger;
struct sr_stage_in_plan;

/* The user reads the sources, and makes the copies in scratch, which is the user's own. Root makes
 * those in the upper layer, which nobody else can reach yet, so that they keep their owners. */
struct sr_staging {
    int tree;
    bool is_overlay;
    struct sr_ledger *ledger; /* NULL if this tree does not go home */
    struct sr_error *err;
    const struct sr_stage_in_plan *plan;
};

struct sr_stage_in_plan {
    const struct sr_strv *paths;
    const char *destination; /* where relative paths start, without links in it */
    const char *scratch;     /* takes all that does not go into the overlay */
    const char *upper;       /* the overlay's upper layer, not yet mounted; or NULL */
    const char *state_dir;
    bool sends_scratch_home;

    /* A quicker way to copy a directory, or NULL. If it gives up, the mount starts over. */
    bool (*fetch_directory)(void *context, const struct sr_staging *staging, const char *source,
                            const char *path);
    void *context;
};

/* Call as root, after sr_user_select(). Reads only with the user's rights. */
int sr_stage_in(const struct sr_stage_in_plan *plan, struct sr_error *err);

/* Gives a copy in scratch the attributes of its source. With a ledger, it stays on the node unless
 * the job changes it. */
int sr_stage_in_finish(int scratch, struct sr_ledger *ledger, const char *source,
                       const struct stat *status, const char *path, struct sr_error *err);

/* The steps of a copy, for fetch_directory. The first three return -1 with errno set. */
int sr_staging_make_directory(const struct sr_staging *staging, const char *path);
int sr_staging_create_file(const struct sr_staging *staging, const char *path);
int sr_staging_make_link(const struct sr_staging *staging, const char *target, const char *path);
int sr_staging_finish(const struct sr_staging *staging, const char *source,
                      const struct stat *status, const char *path);
/* All of them, for a regular file, through the mount. */
int sr_staging_copy_file(const struct sr_staging *staging, const char *source, const char *path);
