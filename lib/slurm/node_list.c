#include "lib/slurm/node_list.h"

#include "lib/config/nodes.h"
#include "lib/slurm/client.h"
#include "lib/util/text.h"

void sr_node_list_clear(struct sr_node_list *members)
{
    sr_strv_clear(&members->names);
    free(SR_TAKE(members->nodes));
}

static int add_pool(struct sr_node_list *members, const struct sr_pool *pool, const char *region,
                    struct sr_error *err)
{
    sr_strv_foreach (candidate, &pool->regions) {
        if (region && !sr_equal(candidate, region))
            continue;
        SR_FREE char *hostlist = sr_pool_hostlist(pool, candidate);
        if (!hostlist)
            return sr_fail_memory(err);
        if (sr_slurm_expand_hosts(hostlist, &members->names, err) < 0)
            return -1;
    }
    return 0;
}

int sr_node_list_add_all(struct sr_node_list *members, const struct sr_config *config,
                         struct sr_error *err)
{
    for (size_t i = 0; i < config->pool_count; i++)
        if (add_pool(members, &config->pools[i], NULL, err) < 0)
            return -1;
    return 0;
}

int sr_node_list_ask(struct sr_node_list *members, struct sr_error *err)
{
    free(members->nodes);
    members->nodes = calloc(members->names.count + 1, sizeof(*members->nodes));
    if (!members->nodes)
        return sr_fail_memory(err);
    return sr_slurm_nodes_load(&members->names, members->nodes, err);
}

int sr_node_list_load(struct sr_node_list *members, const struct sr_pool *pool, const char *region,
                      struct sr_error *err)
{
    return add_pool(members, pool, region, err) < 0 ? -1 : sr_node_list_ask(members, err);
}
