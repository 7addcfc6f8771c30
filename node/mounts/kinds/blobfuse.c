/* The blobfuse2 kind of mount, for Azure Blob Storage: its config file and its command line.
 * blobfuse2 has uploaded a file when its close() returns. */
#include "lib/azure/rules/names.h"
#include "lib/util/json.h"
#include "lib/util/text.h"
#include "node/mounts/kinds/fuse.h"

/* Its own default takes most of the node's memory. The prefetched blocks must fit. */
enum { BLOCK_MIB = 16, PREFETCH_BLOCKS = 12, MEMORY_MIB = 512 };

static bool put_part(cJSON *json, const char *path, const char *text, size_t length)
{
    SR_FREE char *part = strndup(text, length);
    return sr_json_put_text(json, path, part);
}

static int put_place(cJSON *json, const char *source, struct sr_error *err)
{
    const char *host = sr_after_prefix(source, "https://");
    const char *slash = host ? strchr(host, '/') : NULL;
    size_t length = slash ? strcspn(slash + 1, "/") : 0;
    if (!length || slash == host)
        return sr_fail(err, "the source is not like " SR_AZURE_BLOB_URL_EXAMPLE);
    const char *dot = host + strcspn(host, ".:/"), *directory = slash + 1 + length;
    bool ok = put_part(json, "azstorage.account-name", host, dot - host) &&
              sr_json_put_text(json, "azstorage.type",
                               sr_after_prefix(dot, ".dfs.") ? "adls" : "block") &&
              put_part(json, "azstorage.endpoint", source, slash - source) &&
              put_part(json, "azstorage.container", slash + 1, length) &&
              (!*directory || sr_json_put_text(json, "azstorage.subdirectory", directory + 1));
    return ok ? 0 : sr_fail_memory(err);
}

static bool put_login(cJSON *json, const struct sr_share_spec *spec)
{
    const char *identity = spec->share->config->node.identity;
    if (spec->login == SR_LOGIN_IDENTITY)
        return sr_json_put_text(json, "azstorage.mode", "msi") &&
               (!identity || sr_json_put_text(json, "azstorage.resid", identity));
    bool is_sas = strchr(spec->secret, '&');
    return sr_json_put_text(json, "azstorage.mode", is_sas ? "sas" : "key") &&
           sr_json_put_text(json, is_sas ? "azstorage.sas" : "azstorage.account-key", spec->secret);
}

/* The block cache reads files of any size. The file cache holds whole files, and in return
 * takes any pattern of writes. Both are set up, since an option may choose the other. */
static bool put_caches(cJSON *json, const struct sr_share_spec *spec)
{
    const struct sr_share *share = spec->share;
    const char *components[] = {"libfuse", share->read_only ? "block_cache" : "file_cache",
                                "attr_cache", "azstorage"};
    return sr_json_put(json, "components",
                       cJSON_CreateStringArray(components, SR_COUNT(components))) &&
           sr_json_put_text(json, "file_cache.path", share->cache_dir) &&
           sr_json_put_integer(json, "file_cache.max-size-mb", sr_fuse_cache_mib(spec)) &&
           sr_json_put_text(json, "block_cache.path", share->cache_dir) &&
           sr_json_put_integer(json, "block_cache.disk-size-mb", sr_fuse_cache_mib(spec)) &&
           sr_json_put_integer(json, "block_cache.block-size-mb", BLOCK_MIB) &&
           sr_json_put_integer(json, "block_cache.prefetch", PREFETCH_BLOCKS) &&
           sr_json_put_integer(json, "block_cache.mem-size-mb", MEMORY_MIB);
}

/* It would make "stdout" an absolute path before it looks for that word. */
static bool put_general(cJSON *json, const struct sr_share *share)
{
    return sr_json_put(json, "allow-other", cJSON_CreateTrue()) &&
           sr_json_put_text(json, "logging.type", "base") &&
           sr_json_put_text(json, "logging.file-path", "/proc/self/fd/1") &&
           sr_json_put_integer(json, "libfuse.uid", share->uid) &&
           sr_json_put_integer(json, "libfuse.gid", share->gid);
}

int sr_make_blobfuse(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                     struct sr_error *err)
{
    const struct sr_share *share = spec->share;
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (strstr(spec->options, "lazy-write"))
        return sr_fail(err, "with lazy-write, a job could end before its files are uploaded; "
                            "remove that option");
    if (put_place(json, spec->source, err) < 0)
        return -1;
    if (!put_login(json, spec) || !put_caches(json, spec) || !put_general(json, share))
        return sr_fail_memory(err);
    /* JSON on one line is YAML too, and keeps any value a value. */
    SR_SECRET char *text = cJSON_PrintUnformatted(json);
    SR_FREE char *path = sr_spec_write_file(spec, "blobfuse2.yaml", text, err);
    if (!path)
        return -1;
    if (sr_fuse_begin(spec, "mount", recipe) < 0 || sr_fuse_add(recipe, "--foreground") < 0 ||
        sr_fuse_add(recipe, "--disable-version-check") < 0 ||
        sr_fuse_add(recipe, "--config-file=%s", path) < 0 ||
        (share->read_only && sr_fuse_add(recipe, "--read-only") < 0) ||
        sr_fuse_add(recipe, "%s", share->target) < 0)
        return sr_fail_memory(err);
    return 0;
}
