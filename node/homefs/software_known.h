/* What the daemon remembers of software: names, statuses, listings, links and rights.
 *
 * All of it is learnt within one round, and forgotten at that round's end. A round lasts under a
 * minute, and ends sooner when the job may have heard of a change. What the job itself has changed
 * is never remembered.
 *
 * Functions that are not marked "locked" take the daemon's lock, and ask home what is not known
 * yet. They return SR_NOT_CACHED where the caller must go to home. */
#pragma once

#include <stdatomic.h>

#include "node/homefs/inodes.h"

enum { SR_NOT_CACHED = 1 };
enum { SR_SMALL_DIRECTORY = 16 << 10 }; /* is listed in a few round trips */

struct sr_entry {
    char *name;
    ino_t number;
    unsigned char type;
};

/* A directory's listing, in home's order. It never changes. */
struct sr_entries {
    struct sr_entry *items;
    size_t count;
    struct sr_name_set names;
    atomic_int references;
};

void sr_entries_put(struct sr_entries *entries);
SR_DEFINE_CLEANUP(sr_entries_putp, struct sr_entries *, sr_entries_put)
#define SR_ENTRIES SR_CLEANUP(sr_entries_putp)

struct sr_known {
    /* These last as long as the inode. */
    struct stat status; /* the last that was seen */
    int64_t told_ctime; /* of the status that the kernel may have kept */
    int open_copies;
    int visitors; /* threads that work ahead in this directory */
    bool is_fetching;
    bool is_listing;
    unsigned char recorded; /* a bit for each kind of use */

    struct sr_known_now {
        uint64_t round;
        struct sr_inode *next;
        bool has_status;
        unsigned char asked_rights, granted_rights; /* a bit for each combination */
        unsigned char urgency, explored;            /* with which its files were asked for */
        bool with_sources;
        int metadata_read;
        char *target;
        void *children;
        struct sr_entries *entries;
    } now;
};

/* Signalled when a listing, a fetch or a visit ends. */
extern pthread_cond_t sr_known_has_grown;

/* The first round begins with the job. */
void sr_round_start(void);
/* Locked. Call before and after the job's use of software. The first ends the round if that is due.
 */
void sr_round_begin_use(void);
void sr_round_end_use(bool has_waited);
/* Locked. The time, without a look at the clock unless the use has waited for home. */
int64_t sr_round_now(bool has_waited);
uint64_t sr_round_number(void); /* locked */

/* Locked. NULL unless it may be remembered. */
struct sr_known *sr_known_of(struct sr_inode *inode);

/* Gives a reference, and calls `before_wait`, unless that is NULL, before it goes to home. */
int sr_known_look_up(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                     void (*before_wait)(struct sr_inode *parent));
int sr_known_stat(struct sr_inode *inode, struct stat *status);
/* For a file that has just been opened at home as `fd`, and so may be newer than was known. */
int sr_known_stat_again(struct sr_inode *inode, int fd, struct stat *status);
int sr_known_list(struct sr_inode *directory, struct sr_entries **entries);
int sr_known_read_link(struct sr_inode *inode, char **target);
int sr_known_access(struct sr_inode *inode, int rights);
