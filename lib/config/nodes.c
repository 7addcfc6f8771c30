#include "lib/config/nodes.h"

#include <inttypes.h>

#include "lib/util/text.h"
#include "lib/util/units.h"

/* Cuts the text at its last hyphen, and returns what followed. */
static char *cut_last_part(char *text)
{
    char *hyphen = text ? strrchr(text, '-') : NULL;
    if (!hyphen)
        return NULL;
    *hyphen = '\0';
    return hyphen + 1;
}

bool sr_node_find(const struct sr_config *config, const char *name, struct sr_node *node)
{
    struct sr_error ignored;
    SR_FREE char *pool = strdup(name);
    const char *number = cut_last_part(pool);
    const char *region = cut_last_part(pool);
    if (!number || !region || *number == '0')
        return false;
    *node =
        (struct sr_node){name, sr_config_pool(config, pool), sr_config_region(config, region), 0};
    return node->pool && node->region && sr_parse_count(number, &node->number, &ignored) == 0;
}

char *sr_pool_hostlist(const struct sr_pool *pool, const char *region)
{
    if (pool->max_nodes == 1)
        return sr_format("%s-%s-1", pool->section.name, region);
    return sr_format("%s-%s-[1-%" PRId64 "]", pool->section.name, region, pool->max_nodes);
}
