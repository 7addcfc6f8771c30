#include "lib/config/config.h"

#include <ctype.h>
#include <libgen.h>

#include "lib/config/check.h"
#include "lib/config/keys.h"
#include "lib/config/known_sizes.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

const char *const sr_workdir_mode_names[] = {"auto", "overlay", "scratch", "shared", NULL};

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

static void clear_section(struct sr_section *section)
{
    for (const struct sr_key *key = section->kind->keys; key->name; key++)
        if (key->type->clear)
            key->type->clear((char *)section + key->offset);
    for (size_t i = 0; i < section->setting_count; i++) {
        free(section->settings[i].name);
        free(section->settings[i].text);
    }
    free(section->settings);
    free(section->name);
}

void sr_config_free(struct sr_config *config)
{
    if (!config)
        return;
    struct sr_section *section;
    for (size_t i = 0; (section = sr_config_section_at(config, i)); i++)
        clear_section(section);
    sr_known_sizes_clear(config);
    free(config->cluster.controller_ids);
    free(config->regions);
    free(config->pools);
    free(config->mounts);
    free(config->path);
    free(config->flaw);
    free(config);
}

const struct sr_region *sr_config_region(const struct sr_config *config, const char *name)
{
    for (size_t i = 0; i < config->region_count; i++)
        if (sr_equal(config->regions[i].section.name, name))
            return &config->regions[i];
    return NULL;
}

const struct sr_pool *sr_config_pool(const struct sr_config *config, const char *name)
{
    for (size_t i = 0; i < config->pool_count; i++)
        if (sr_equal(config->pools[i].section.name, name))
            return &config->pools[i];
    return NULL;
}

const struct sr_mount *sr_config_mount(const struct sr_config *config, const char *name,
                                       size_t length)
{
    for (size_t i = 0; i < config->mount_count; i++) {
        const char *own = config->mounts[i].section.name;
        if (strncasecmp(own, name, length) == 0 && !own[length])
            return &config->mounts[i];
    }
    return NULL;
}

const char *sr_regional_value(const struct sr_regional *regional, const char *region)
{
    for (size_t i = 0; i < regional->regions.count; i++)
        if (sr_equal(regional->regions.items[i], region))
            return regional->values.items[i];
    return regional->everywhere;
}

void sr_region_normalize(char *name)
{
    char *end = name;
    for (const char *c = name; *c; c++)
        if (!isblank((unsigned char)*c))
            *end++ = *c;
    *end = '\0';
    sr_lowercase(name);
}
