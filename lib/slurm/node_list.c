/* Expands pools into node names, and asks Slurm about them all at once. */
#include "lib/slurm/node_list.h"

#include "lib/slurm/client.h"

void sr_node_list_clear(struct sr_node_list *list)
{
    sr_strv_clear(&list->names);
    free(SR_TAKE(list->nodes));
}

int sr_node_list_add(struct sr_node_list *list, struct sr_pool_region where, struct sr_error *err)
{
    SR_FREE char *hostlist = sr_pool_region_hostlist(where);
    return hostlist ? sr_slurm_expand_hosts(hostlist, &list->names, err) : sr_fail_memory(err);
}

int sr_node_list_add_all(struct sr_node_list *list, const struct sr_config *config,
                         struct sr_error *err)
{
    for (struct sr_pool_region where = {0}; sr_pool_region_next(config, &where);)
        if (sr_node_list_add(list, where, err) < 0)
            return -1;
    return 0;
}

int sr_node_list_ask(struct sr_node_list *list, struct sr_error *err)
{
    free(list->nodes);
    list->nodes = calloc(list->names.count + 1, sizeof(*list->nodes));
    if (!list->nodes)
        return sr_fail_memory(err);
    return sr_slurm_nodes_load(&list->names, list->nodes, err);
}

int sr_node_list_load(struct sr_node_list *list, struct sr_pool_region where, struct sr_error *err)
{
    return sr_node_list_add(list, where, err) < 0 ? -1 : sr_node_list_ask(list, err);
}
