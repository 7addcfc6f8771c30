/* Reads the config file, and sizes its pools from the file of known sizes beside it. */
#include "lib/config/load.h"

#include <libgen.h>

#include "lib/config/check.h"
#include "lib/config/known_sizes.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

char *sr_config_default_path(void)
{
    const char *own = getenv("SREGION_CONF");
    if (own && *own)
        return strdup(own);
    const char *slurm = getenv("SLURM_CONF");
    SR_FREE char *slurm_conf = strdup(slurm && *slurm ? slurm : SR_SLURM_CONF);
    return slurm_conf ? sr_format("%s/sregion.conf", dirname(slurm_conf)) : NULL;
}

static int load_known_sizes(struct sr_config *config, struct sr_error *err)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_known_sizes_path(config->path);
    SR_FREE char *text = path ? sr_file_read(path, SR_MAX_CONFIG_BYTES, NULL, &ignored) : NULL;
    if (!path || (text && sr_known_sizes_parse(config, text) < 0))
        return sr_fail_memory(err);
    return config->known_size_count ? sr_config_size_pools(config, err) : 0;
}

struct sr_config *sr_config_from_text(const char *text, size_t length, const char *path,
                                      struct sr_error *err)
{
    SR_CONFIG struct sr_config *config =
        sr_config_parse(text, length, path, SR_CONFIG_CLUSTER, err);
    return config && load_known_sizes(config, err) == 0 ? SR_TAKE(config) : NULL;
}

struct sr_config *sr_config_load(const char *path, enum sr_config_kind kind, struct sr_error *err)
{
    size_t length;
    SR_FREE char *text = sr_file_read(path, SR_MAX_CONFIG_BYTES, &length, err);
    if (!text)
        return NULL;
    return kind == SR_CONFIG_CLUSTER ? sr_config_from_text(text, length, path, err)
                                     : sr_config_parse(text, length, path, kind, err);
}

struct sr_config *sr_config_load_default(struct sr_error *err)
{
    SR_FREE char *path = sr_config_default_path();
    if (!path) {
        sr_error_set(err, "out of memory");
        return NULL;
    }
    return sr_config_load(path, SR_CONFIG_CLUSTER, err);
}
