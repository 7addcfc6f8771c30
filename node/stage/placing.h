/* One file on its way to its name at home, as files.c and update.c share it. */
#pragma once

#include "node/stage/pass.h"

enum sr_place_result {
    SR_FAILED = -1,
    SR_PLACED,
    SR_TRY_AGAIN, /* home has changed under us */
    SR_CLASHES,
    SR_REFUSED, /* home does not let us write into the file, but may let us replace it */
};

struct sr_placing {
    struct sr_pass *pass;
    const struct sr_change *change;
    const struct sr_entry
        *earlier; /* the file as an earlier pass sent it, or as it was staged in */
    int local;
    char *target;
    char *temporary; /* until it has its name */
    char *claim;     /* a copy that stays until the file that was written from it is recorded */
    struct sr_stamp written;
    struct sr_predecessor old;
    struct sr_entry entry;
    bool is_link;      /* the temporary name is one more for a file that is at home */
    bool is_torn;      /* a write into the file at home has begun, and not ended */
    const char *clash; /* why the job's version needs a second name */
    struct sr_error *err;
};

/* Whether the job changed this very file of home's, and did not put another in its place. */
bool sr_is_same_file(const struct sr_placing *placing, const struct stat *there);

/* Whether replacing the file would lose something that writing into it keeps. */
bool sr_needs_update(const struct sr_placing *placing, const struct stat *there, bool keeps_old);

/* Writes the job's version into the file at home. `claim` is a whole copy beside it, or NULL. */
enum sr_place_result sr_update_contents(struct sr_placing *placing, const struct stat *old,
                                        const char *claim, bool keeps_old);

/* For a file that has the job's contents already. */
enum sr_place_result sr_update_metadata(struct sr_placing *placing, const struct stat *there);

/* Whether the file is one that a killed pass had begun to write the job's version into. */
bool sr_is_half_updated(const struct sr_placing *placing, const struct stat *there);

/* Says where the version that a job in scratch never saw is going, and returns that name. */
char *sr_announce_previous(const struct sr_placing *placing);
