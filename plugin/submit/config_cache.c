#include "plugin/submit/config_cache.h"

#include <string.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

bool sr_config_cache_refresh(struct sr_config_cache *cache, const char *path)
{
    struct sr_error ignored;
    struct stat now;
    if (stat(path, &now) < 0)
        now = (struct stat){0};
    if (cache->is_filled && is_same_file(&now, &cache->seen))
        return false;
    cache->seen = now;
    cache->is_filled = true;
    sr_config_free(cache->config);
    cache->config = sr_config_load(path, SR_CONFIG_CLUSTER, &cache->problem);
    if (cache->config)
        sr_strv_clear(&cache->pools);
    sr_config_pool_names(path, &cache->pools, &ignored);
    return true;
}

bool sr_config_cache_has_pool(const struct sr_config_cache *cache, const char *partitions)
{
    SR_STRV struct sr_strv names = {0};
    sr_strv_split(&names, partitions, ',');
    sr_strv_foreach (name, &names)
        if (*name && sr_strv_has(&cache->pools, name))
            return true;
    return false;
}

void sr_config_cache_clear(struct sr_config_cache *cache)
{
    sr_config_free(cache->config);
    sr_strv_clear(&cache->pools);
    *cache = (struct sr_config_cache){0};
}
