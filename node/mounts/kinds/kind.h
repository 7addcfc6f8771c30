/* What a kind of mount has to supply, as a row of the table in kinds.c, and the helpers that the
 * kinds share. */
#pragma once

#include <string.h>

#include "node/mounts/kinds/share.h"

enum sr_login {
    SR_LOGIN_NONE = 1,
    SR_LOGIN_SECRET = 2,
    SR_LOGIN_IDENTITY = 4,
};

/* A share, with its kind and its region's settings. */
struct sr_share_spec {
    const struct sr_share *share;
    const struct sr_kind *kind;
    const char *source;
    const char *options; /* the admin's; "" if none */
    enum sr_login login;
    const char *secret; /* once fetched */
    int64_t deadline;
};

struct sr_server {
    char *host;
    int port;
};

struct sr_kind {
    const char *name;
    const char *type;    /* for the kernel; NULL for a FUSE kind, or if it is the mount's own */
    const char *program; /* the mount helper or FUSE program that it needs */
    const char *package; /* that has the program */
    bool is_fuse;
    const char *defaults; /* which the admin's options replace by name */
    const char *enforced; /* which they do not */
    unsigned logins;
    int port;

    int (*make)(const struct sr_share_spec *spec, struct sr_recipe *recipe, struct sr_error *err);

    /* May be NULL. Leaves the host NULL if it cannot tell. */
    void (*find_server)(const struct sr_share_spec *spec, struct sr_server *server);
};

struct sr_share_spec sr_share_spec_of(const struct sr_share *share);

/* The value of one of the admin's options, or NULL. */
char *sr_spec_option(const struct sr_share_spec *spec, const char *name);

/* Writes a file for root alone in the private directory, and returns its path. */
char *sr_spec_write_file(const struct sr_share_spec *spec, const char *name, const char *text,
                         struct sr_error *err);

int sr_make_kernel(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                   struct sr_error *err);
int sr_make_smb(const struct sr_share_spec *spec, struct sr_recipe *recipe, struct sr_error *err);
int sr_make_blobfuse(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                     struct sr_error *err);
int sr_make_gcsfuse(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                    struct sr_error *err);
int sr_make_rclone(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                   struct sr_error *err);

void sr_find_host(const struct sr_share_spec *spec, struct sr_server *server);
void sr_find_lustre_server(const struct sr_share_spec *spec, struct sr_server *server);
void sr_find_gcs_server(const struct sr_share_spec *spec, struct sr_server *server);

/* Opens an absolute path. A link in a directory that a user may change gives ELOOP. */
int sr_open_trusted(const char *path, int flags);

/* Copies the share's secret to the private directory. */
int sr_secret_fetch(const struct sr_share_spec *spec, struct sr_error *err);
/* That copy. Hold it, and any text made from it, as SR_SECRET. */
char *sr_secret_load(const struct sr_share *share, struct sr_error *err);

static inline void sr_secret_freep(char **secret)
{
    if (*secret)
        explicit_bzero(*secret, strlen(*secret));
    free(*secret);
}
#define SR_SECRET SR_CLEANUP(sr_secret_freep)
