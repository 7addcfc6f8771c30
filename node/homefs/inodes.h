/* The files and directories that the kernel knows of, and how each is found at home.
 *
 * A directory is held open, so a job stays in it when somebody renames it. A file is held only
 * while the job has it open, since NFS renames a held file to .nfsXXXX in place of removing it.
 * Otherwise it is found by the name that it was last looked up by.
 *
 * Functions marked "locked" need the daemon's lock. The others take it, and may wait for home. */
#pragma once

#include "node/homefs/home.h"
#include "node/homefs/name_set.h"
#include "node/homefs/news.h"

struct sr_file_id {
    dev_t device;
    ino_t number;
    uint64_t generation; /* home may give the number to another file */
};

/* What home made of a new file in a directory. That stands in for its rules: default ACLs, set-gid
 * directories, squashed users. */
struct sr_sample {
    mode_t asked_mode;
    mode_t umask;
    mode_t mode;
    gid_t gid;
    bool takes_links, refuses_links; /* from lanes */
};

/* Of a directory in which the job has made names; see burst.h. */
struct sr_burst {
    struct sr_name_set names;
    struct sr_news_mark mark;
    int64_t listed_ms, trusted_until_ms;
    int64_t ctime; /* of the directory, when it had just these names */
    char *path;
    uint64_t path_answers; /* the count of those news when the path was read */
    int misses, misses_needed, answers;
    bool is_listing, has_listed;
};

struct sr_inode {
    struct sr_file_id id;
    uint64_t references; /* the kernel's and ours */
    struct sr_inode *parent;
    char *name;
    char *link_path; /* the last name that the job gave it while it was open */
    int fd;          /* O_PATH, or -1 */
    int opens;       /* handles, and the backlog */
    int readers;
    mode_t type;
    bool is_indexed; /* by its id */
    bool is_new;     /* not at home yet, and indexed by its name */

    size_t new_children;
    int64_t child_added;           /* when the last of those was, on home's clock */
    struct sr_news_mark rechecked; /* of a directory: when home last said whether it has changed */
    int rechecks;
    uint64_t finds; /* lookups that have found something in it */
    bool had_statfs;
    struct sr_sample *sample;
    struct sr_burst *burst;
    int64_t is_walked_until_ms; /* the job is making files in or below this directory */
    uint64_t streamed;          /* counts the stream's changes to a directory */
    uint64_t caught_up, listed; /* that count when NFS last heard of them, and last listed it */
    int64_t cached_ctime;       /* of the version that the kernel's page cache has, or 0 */

    bool is_changed; /* by the job, or about to be */
    bool is_software, leads_to_software, is_prefix, is_r_package;
    struct sr_known *known;

    struct sr_spooled *spooled;
    uint64_t batches; /* that have been sent */
    bool was_written;
    bool lacks_checksums; /* of some of its bytes, so it is written through until it is emptied */
    struct sr_lock_owner *lock_owners;
    int flocks;
};

extern struct sr_inode sr_root_inode;

/* Each of these gives a reference. The first has `fd` open the name in `parent`. The second
 * leaves it open in *fd, if that is not NULL and the file is at home. */
int sr_inode_get(struct sr_inode *parent, const char *name, int fd, struct sr_inode **inode);
int sr_inode_look_up(struct sr_inode *parent, const char *name, struct sr_inode **inode, int *fd);
/* Locked. One that stands for nothing at home; NULL without memory. */
struct sr_inode *sr_inode_make(struct sr_inode *parent, const char *name, mode_t type);
/* Locked. A file that the backlog will create; NULL if it cannot be added. */
struct sr_inode *sr_inode_add_new(struct sr_inode *parent, const char *name);

void sr_inode_drop(struct sr_inode *inode, uint64_t references); /* locked */
void sr_inode_putp(struct sr_inode *const *inode);
#define SR_INODE SR_CLEANUP(sr_inode_putp)

/* Opens it at home, with O_PATH or as a file. It must not be new. */
int sr_inode_open(struct sr_inode *inode, int flags);

/* The same for reading a directory, and with O_PATH for a status that may be old. */
int sr_inode_open_listing(struct sr_inode *inode);
int sr_inode_open_as_is(struct sr_inode *inode);
/* As access() does at home. */
int sr_inode_access(struct sr_inode *inode, int rights);

/* Locked. The stream has changed a directory behind NFS's back. Before it is next used, the server
 * is asked for its status, which makes NFS drop what it has cached. */
void sr_inode_fall_behind(struct sr_inode *directory);

void sr_inode_note_change(struct sr_inode *inode);

/* Locked. By the names that it was last looked up by; empty for `top` itself. */
char *sr_inode_path(const struct sr_inode *inode, const struct sr_inode *top);

/* Counts an open, and holds the file that `fd` has open. */
int sr_inode_hold(struct sr_inode *inode, int fd);
/* Locked. Returns a descriptor for the caller to close without the lock, or -1. */
int sr_inode_release(struct sr_inode *inode);

/* A new file has been created at home, and the job goes on seeing the number that it had. */
int sr_inode_bind(struct sr_inode *inode, int fd);
/* Locked. Its name is no longer kept for a new file. */
void sr_inode_unname(struct sr_inode *inode);
/* Locked. */
void sr_inode_rename(struct sr_inode *inode, struct sr_inode *parent, const char *name);
