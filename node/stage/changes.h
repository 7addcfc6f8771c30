/* What is in a job's tree on local disk: a scratch directory, or an overlay's upper layer. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/util/cleanup.h"
#include "lib/util/error.h"
#include "node/stage/attributes.h"

enum sr_change_kind {
    SR_CHANGE_DIRECTORY,
    SR_CHANGE_FILE,
    SR_CHANGE_LINK,
    SR_CHANGE_DELETION,
    SR_CHANGE_SPECIAL, /* a pipe, socket or device, which stays behind */
};

struct sr_change {
    struct sr_change *parent; /* NULL for the tree itself */
    char *path;
    enum sr_change_kind kind;
    unsigned index; /* in its list */
    struct stat status;
    char *link_target;
    char *origin;      /* its path at home, if the job renamed it or a directory above it */
    bool is_renamed;   /* a directory that the job itself renamed */
    bool is_opaque;    /* a directory that takes nothing over from one of its name at home */
    bool is_copied_up; /* a file that the overlay took from home, under whatever name */
    bool is_pinned;    /* its job has ended, and its status is as identity.h has it */
    bool is_too_deep;  /* a directory that was not read */

    /* Filled in by the delivery */
    char *home_path;
    struct sr_change *first_name; /* of a file with several, unless this is that one */
    struct sr_change *old_name;   /* of a file that the job seems to have renamed */
    struct sr_attributes attributes;
    bool has_only_inherited; /* a new one at home gets the same from its directory */
    ino_t home_inode;        /* of a directory, once it is entered */
    struct sr_turn *turn;    /* while a copy thread has the file */
    const char *spool;       /* a file at home that has its bytes already, and may be taken */
    bool is_selected;
    bool is_pending;
    bool is_marker;
    bool lacked_room; /* at home, while other files were being written */
    bool is_entered;  /* a directory that is ready at home */
    bool is_made;     /* a directory that this pass has made at home */
    bool is_swapped;  /* a directory whose place at home another has taken */
    bool is_unseen;   /* a directory whose old files at home the job may never have seen */

    /* A directory in the queue of files */
    unsigned queued; /* its own files */
    unsigned wave;   /* the latest in it and below; of a file, its own */
    unsigned char first_temp_dir;
    unsigned char temp_dir_count;
};

/* Each directory comes before what it holds. */
struct sr_changes {
    struct sr_change **items;
    size_t count;
    bool is_partial; /* the job moved or removed something while it was being read */
};

/* Reads the tree as root, following no links. */
int sr_changes_scan(int tree, bool is_overlay, struct sr_changes *changes, struct sr_error *err);
void sr_changes_clear(struct sr_changes *changes);

/* Adds a directory, which the caller may then make another kind. */
struct sr_change *sr_changes_add(struct sr_changes *changes, struct sr_change *parent,
                                 const char *name, const struct stat *status);

/* Opens one of the tree's files for reading, and refreshes its status. */
int sr_change_open(int tree, struct sr_change *change);

/* Whether the open file has a writer, or has changed since its status was read. */
bool sr_change_is_being_written(const struct sr_change *change, int local);
