/* The gcsfuse kind of mount, for Google Cloud Storage: its command line. gcsfuse has uploaded a
 * file when its close() returns. */
#include <inttypes.h>

#include "lib/util/text.h"
#include "node/mounts/kinds/fuse.h"

int sr_make_gcsfuse(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                    struct sr_error *err)
{
    const struct sr_share *share = spec->share;
    const char *bucket = sr_after_prefix(spec->source, "gs://") ?: spec->source;
    int length = (int)strcspn(bucket, "/");
    const char *directory = bucket + length + strspn(bucket + length, "/");
    /* With no bucket, or with "_", it would show all that the key may see. */
    if (length < 2)
        return sr_fail(err, "the source \"%s\" is not like BUCKET[/DIRECTORY]", spec->source);
    SR_FREE char *key =
        spec->secret ? sr_spec_write_file(spec, "key.json", spec->secret, err) : NULL;
    if (spec->secret && !key)
        return -1;
    if (sr_fuse_begin(spec, NULL, recipe) < 0 || sr_fuse_add(recipe, "--foreground") < 0 ||
        (key ? sr_fuse_add(recipe, "--key-file=%s", key)
             : sr_fuse_add(recipe, "--anonymous-access")) < 0 ||
        sr_fuse_add(recipe, "--uid=%u", share->uid) < 0 ||
        sr_fuse_add(recipe, "--gid=%u", share->gid) < 0 ||
        sr_fuse_add(recipe, "--o=allow_other,nosuid,nodev%s", share->read_only ? ",ro" : "") < 0 ||
        sr_fuse_add(recipe, "--cache-dir=%s", share->cache_dir) < 0 ||
        sr_fuse_add(recipe, "--temp-dir=%s", share->cache_dir) < 0 ||
        sr_fuse_add(recipe, "--file-cache-max-size-mb=%" PRId64, sr_fuse_cache_mib(spec)) < 0 ||
        (*directory && sr_fuse_add(recipe, "--only-dir=%s", directory) < 0) ||
        sr_fuse_add(recipe, "%.*s", length, bucket) < 0 ||
        sr_fuse_add(recipe, "%s", share->target) < 0)
        return sr_fail_memory(err);
    return 0;
}
