/* The table of the kinds of mount, and the checks that all of them get before mounting. The
 * default options are those that each vendor recommends. */
#include <libmount.h>

#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "node/mounts/kinds/kind.h"

/* With a superblock of its own, one job's mount can be torn down without harm to another's.
 * In the background, mount.nfs would report success with nothing mounted. */
#define NFS                                                                                \
    .program = "mount.nfs", .package = "nfs-common or nfs-utils", .logins = SR_LOGIN_NONE, \
    .enforced = "fg,nosharecache", .make = sr_make_kernel, .find_server = sr_find_host

#define SMB                                                                        \
    .type = "cifs", .program = "mount.cifs", .package = "cifs-utils", .port = 445, \
    .make = sr_make_smb, .find_server = sr_find_host

#define FUSE(own_name) .name = (own_name), .program = (own_name), .is_fuse = true

/* clang-format off */
static const struct sr_kind kinds[] = {
    {"azure-files-smb", SMB, .logins = SR_LOGIN_SECRET, .enforced = "seal,nosharesock",
     .defaults = "vers=3.1.1,serverino,actimeo=30,mfsymlinks"},
    {"cifs", SMB, .logins = SR_LOGIN_NONE | SR_LOGIN_SECRET, .enforced = "nosharesock"},
    {"azure-files-nfs", "nfs", NFS, .port = 2049,
     .defaults = "vers=4.1,sec=sys,nconnect=4,rsize=1048576,wsize=1048576"},
    {"blob-nfs", "nfs", NFS, .port = 2048, .defaults = "vers=3,sec=sys,nolock,proto=tcp"},
    {"nfs", "nfs", NFS, .port = 2049, .defaults = "hard,timeo=600,rsize=262144,wsize=262144"},
    {"nfs4", "nfs4", NFS, .port = 2049, .defaults = "hard,timeo=600,rsize=262144,wsize=262144"},
    {"lustre", "lustre", "mount.lustre", "the Lustre client for this kernel",
     .defaults = "noatime,flock", .logins = SR_LOGIN_NONE, .port = 988, .make = sr_make_kernel,
     .find_server = sr_find_lustre_server},
    {"bind", "none", .enforced = "bind", .logins = SR_LOGIN_NONE, .make = sr_make_kernel},
    {FUSE("blobfuse2"), .package = "blobfuse2", .logins = SR_LOGIN_SECRET | SR_LOGIN_IDENTITY,
     .make = sr_make_blobfuse, .find_server = sr_find_host},
    {FUSE("gcsfuse"), .package = "gcsfuse", .logins = SR_LOGIN_NONE | SR_LOGIN_SECRET,
     .defaults = "implicit-dirs,file-mode=700,dir-mode=700,log-format=text,log-severity=warning",
     .make = sr_make_gcsfuse, .find_server = sr_find_gcs_server},
    /* Reads bypass a cache for writes, so that even one file may be larger than the disk. */
    {FUSE("rclone"), .package = "rclone and fuse3",
     .logins = SR_LOGIN_NONE | SR_LOGIN_SECRET | SR_LOGIN_IDENTITY,
     .defaults = "vfs-cache-mode=writes,vfs-write-back=1s,vfs-cache-poll-interval=2s,umask=077",
     .make = sr_make_rclone},
};

static const struct sr_kind other_kind = {.logins = SR_LOGIN_NONE, .make = sr_make_kernel};
/* clang-format on */

static const struct sr_kind *kind_of(const struct sr_mount *mount)
{
    for (size_t i = 0; i < SR_COUNT(kinds); i++)
        if (sr_equal(kinds[i].name, mount->type))
            return &kinds[i];
    return &other_kind;
}

bool sr_share_is_fuse(const struct sr_mount *mount)
{
    return kind_of(mount)->is_fuse;
}

struct sr_share_spec sr_share_spec_of(const struct sr_share *share)
{
    const struct sr_mount *mount = share->mount;
    const char *place = sr_regional_value(&mount->credentials, share->region);
    enum sr_login login =
        place && strcasecmp(place, "identity") == 0 ? SR_LOGIN_IDENTITY : SR_LOGIN_SECRET;
    return (struct sr_share_spec){
        .share = share,
        .kind = kind_of(mount),
        .source = sr_regional_value(&mount->source, share->region),
        .options = sr_regional_value(&mount->options, share->region) ?: "",
        .login = place ? login : SR_LOGIN_NONE,
        .deadline = sr_now_ms() + mount->timeout * 1000,
    };
}

char *sr_spec_option(const struct sr_share_spec *spec, const char *name)
{
    char *value = NULL;
    size_t length = 0;
    bool is_there = mnt_optstr_get_option(spec->options, name, &value, &length) == 0;
    return is_there && value ? strndup(value, length) : NULL;
}

char *sr_spec_write_file(const struct sr_share_spec *spec, const char *name, const char *text,
                         struct sr_error *err)
{
    SR_FREE char *path = sr_format("%s/%s", spec->share->private_dir, name);
    if (!path || !text) {
        sr_error_set(err, "out of memory");
        return NULL;
    }
    return sr_file_replace(path, text, strlen(text), 0600, err) < 0 ? NULL : SR_TAKE(path);
}

static int check_login(const struct sr_share_spec *spec, struct sr_error *err)
{
    const char *type = spec->share->mount->type;
    if (spec->kind->logins & spec->login)
        return 0;
    if (spec->login == SR_LOGIN_NONE)
        return sr_fail(err, "the type %s needs credentials; add \"credentials = ...\"", type);
    if (spec->kind->logins == SR_LOGIN_NONE)
        return sr_fail(err, "the type %s takes no credentials; remove that key", type);
    return sr_fail(err,
                   "the type %s cannot log in as the node's identity; keep its key in "
                   "Key Vault, and set credentials to that secret's URL",
                   type);
}

static int check_installed(const struct sr_kind *kind, struct sr_error *err)
{
    SR_STRV struct sr_strv directories = {0};
    if (!kind->program)
        return 0;
    /* libmount looks for helpers in /sbin only. */
    const char *search = kind->is_fuse ? sr_after_prefix(SR_SYSTEM_PATH, "PATH=") : "/sbin";
    if (sr_strv_split(&directories, search, ':') < 0)
        return sr_fail_memory(err);
    sr_strv_foreach (directory, &directories) {
        SR_FREE char *path = sr_format("%s/%s", directory, kind->program);
        if (path && access(path, X_OK) == 0)
            return 0;
    }
    return sr_fail(err, "the helper %s is not installed; add %s to the image", kind->program,
                   kind->package);
}

/* libmount takes a flaw for the end of the list, and would silently drop the rest. */
static int check_options(const char *options, struct sr_error *err)
{
    char *rest = (char *)options;
    while (mnt_optstr_next_option(&rest, NULL, NULL, NULL, NULL) == 0)
        continue;
    if (rest[strspn(rest, ",")])
        return sr_fail(err, "its options have a quote that is not closed, or a value with no name");
    return 0;
}

int sr_share_prepare(const struct sr_share *share, struct sr_recipe *recipe, struct sr_error *err)
{
    struct sr_share_spec spec = sr_share_spec_of(share);
    SR_SECRET char *secret = NULL;
    if (!spec.source)
        return sr_fail(err, "it has no source in %s", share->region);
    if (check_login(&spec, err) < 0 || check_options(spec.options, err) < 0 ||
        check_installed(spec.kind, err) < 0)
        return -1;
    if (spec.login == SR_LOGIN_SECRET &&
        (sr_secret_fetch(&spec, err) < 0 || !(secret = sr_secret_load(share, err))))
        return -1;
    spec.secret = secret;
    return spec.kind->make(&spec, recipe, err);
}

void sr_recipe_clear(struct sr_recipe *recipe)
{
    free(recipe->type);
    free(recipe->source);
    free(recipe->options);
    free(recipe->messages);
    sr_strv_clear(&recipe->argv);
    sr_strv_clear(&recipe->environment);
    *recipe = (struct sr_recipe){0};
}
