/* What root tells one job's sregion-homefs. */
#pragma once

#include <stdint.h>

#include "lib/util/strv.h"
#include "node/fs/user.h"

/* A share that the daemon serves beside home. */
struct sr_homefs_tree {
    const char *name;
    char *source;        /* by which the daemon reaches it: `path`, or its place in another tree */
    const char *path;    /* what it covers */
    unsigned long flags; /* MS_RDONLY and MS_NOEXEC, if the share has them */
};

struct sr_homefs {
    const char *program;
    const char *home;      /* what the mount covers */
    const char *work_dir;  /* in home or a tree; only its file system is spooled */
    const char *state_dir; /* root's alone, for the spool's table and the control socket */
    const char *log_dir;   /* root's alone, on the scratch disk */
    const char *job;
    const char *node;
    const struct sr_user *user; /* whose groups the caller has taken */
    int64_t reserve;
    int64_t node_count;
    int notices; /* a descriptor for lines to the user */

    const struct sr_homefs_tree *trees;
    size_t tree_count;

    bool starts_fresh; /* NFS has cached nothing of home from before the job */
    int software;      /* a descriptor of the user's cache directory, if there is a limit */
    int64_t software_limit;
    struct sr_strv software_paths;

    /* Run as the user when the daemon asks for its stream. It runs the receiver on descriptors 0
     * and 1, or says on descriptor 2 why not. Empty if there is no stream. */
    struct sr_strv stream_command;
    const char *submit_host; /* for that command, or NULL */
};
