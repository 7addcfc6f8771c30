/* Mounting one share that the admin has defined. Nothing here knows of jobs or Slurm. */
#pragma once

#include <sys/types.h>

#include "lib/config/config.h"

/* All paths are absolute, and no user can change what they lead to. */
struct sr_share {
    const struct sr_config *config; /* for Key Vault and the node's identity */
    const struct sr_mount *mount;
    const char *region;
    uid_t uid; /* the owner of all files, for kinds that keep no owners */
    gid_t gid;
    bool read_only;
    const char *target;      /* an empty directory, below one that only the user can enter */
    const char *private_dir; /* root's, mode 0700, for this share alone; it gets the secret */
    const char *cache_dir;   /* the same on the scratch disk, and empty; only for FUSE kinds */
    int64_t cache_limit;     /* in bytes */
};

struct sr_recipe {
    /* For a kernel kind. */
    char *type;
    char *source;
    char *options;

    /* For a FUSE kind. The program runs as root, in the foreground, until the target is
     * unmounted. The environment is whole, and neither list holds a secret. */
    struct sr_strv argv;
    struct sr_strv environment;

    char *messages; /* if preparing failed: what a helper printed, or NULL */
};

void sr_recipe_clear(struct sr_recipe *recipe);
#define SR_RECIPE SR_CLEANUP(sr_recipe_clear)

bool sr_share_is_fuse(const struct sr_mount *mount);

/* Fetches the secret, writes the kind's files in private_dir and fills a zeroed recipe. Fails
 * if the helper is not installed, or rclone cannot list the source. Takes at most the mount's
 * timeout. */
int sr_share_prepare(const struct sr_share *share, struct sr_recipe *recipe, struct sr_error *err);

/* Mounts a kernel kind in the caller's mount namespace, within the mount's timeout. The error is
 * the likely cause. *messages is what the helper printed, or NULL; the caller frees it. */
int sr_share_mount(const struct sr_share *share, const struct sr_recipe *recipe, char **messages,
                   struct sr_error *err);

/* Sets the likely cause of a FUSE program's failure to mount, from what it printed. May look up
 * and try the server, for a few seconds. Returns -1. */
int sr_share_diagnose(const struct sr_share *share, const char *messages, bool has_timed_out,
                      struct sr_error *err);

/* Blanks, in place, any secret of this share that a helper has printed. Call it on a FUSE
 * program's messages before they go anywhere. */
void sr_share_redact(const struct sr_share *share, char *messages);

/* Adds the paths of the files in a FUSE kind's cache that are written but not uploaded. Needs no
 * daemon. Only rclone has any: the other programs upload in close(). */
int sr_share_list_unsent(const struct sr_share *share, struct sr_strv *paths, struct sr_error *err);

/* Whether such a file is known to have no gaps, which are parts that only the server has. */
bool sr_share_cached_is_whole(const struct sr_share *share, const char *path);

/* The end of such a path that names the file in the share, or failing that, in its remote. */
const char *sr_share_name_of_cached(const struct sr_share *share, const char *path);

/* Writes back and unmounts any kind, in the caller's mount namespace. The target is detached
 * whatever the server does; the call fails if writing back failed or took longer than this. */
int sr_share_unmount(const char *target, int64_t timeout_ms, struct sr_error *err);
