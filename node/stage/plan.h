/* What a delivery is asked to do, and what it reports back. Both routes take the same plan. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* The ledgers in a job's state directory. */
#define SR_FILES_LEDGER "files"
#define SR_APPENDS_LEDGER "appends" /* how the job opened the files that it wrote */

/* Starts each notice of a second version, or of a deletion that a change at home has stopped. */
#define SR_CONFLICT "conflict: "

struct sr_delivery_plan {
    const char *tree;
    const char *destination;
    const char *state_dir;
    bool is_overlay;
    int64_t started;           /* in nanoseconds on home's clock; what is newer there has changed */
    unsigned destination_mode; /* of the directory itself, at that time */
    int64_t destination_inode; /* likewise; 0 if it is not known */
    const char *job;           /* these two go into the names of second versions */
    const char *node;
    const struct sr_strv *selection; /* globs; NULL for everything */
    const struct sr_strv *markers;
    const struct sr_strv *logs; /* paths that go home another way */
    int notices;                /* a file for lines that the user must see */

    /* While the job runs, files that are being written wait, and so do renamed directories. */
    bool is_final;

    bool has_other_nodes; /* on which the selection may match, though it does not here */
    bool keeps_deleted;   /* the tree may lack a directory that the job renamed */

    /* Runs, as root, when all but the markers have gone. May be NULL. */
    int (*before_markers)(void *context, struct sr_error *err);
    void *context;
};

struct sr_delivery_totals {
    int64_t files; /* over all passes */
    int64_t bytes;
    bool is_too_deep;         /* the pass has failed for that, and so will the next */
    atomic_bool has_sent;     /* in this pass */
    atomic_bool has_replaced; /* in this pass: a name at home now means another file, or none */
};
