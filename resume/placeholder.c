#include "resume/placeholder.h"

#include "lib/slurm/node.h"
#include "lib/state/lock.h"
#include "lib/util/hash.h"

/* Under the nodes' locks, so that it never replaces the address that resume has just set. */
int sr_give_placeholders(const struct sr_config *config, const struct sr_strv *names,
                         struct sr_error *err)
{
    SR_STRV struct sr_strv locked = {0};
    SR_STRV struct sr_strv bare = {0};
    SR_CLOSE int locks = sr_state_open_file(config->cluster.state_dir, SR_NODE_LOCKS, err);
    if (locks < 0)
        return -1;
    sr_strv_foreach (name, names)
        if (sr_lock_try(locks, sr_hash(name)) && sr_strv_add(&locked, name) < 0)
            return sr_fail_memory(err);
    if (locked.count == 0)
        return 0;
    SR_FREE struct sr_slurm_node *nodes = calloc(locked.count, sizeof(*nodes));
    if (!nodes)
        return sr_fail_memory(err);
    if (sr_slurm_nodes_load(&locked, nodes, err) < 0)
        return -1;
    for (size_t i = 0; i < locked.count; i++)
        if (nodes[i].phase == SR_PHASE_OFF && !*nodes[i].address && !nodes[i].has_placeholder &&
            sr_strv_add(&bare, locked.items[i]) < 0)
            return sr_fail_memory(err);
    return sr_slurm_nodes_set_placeholder(&bare, err);
}
