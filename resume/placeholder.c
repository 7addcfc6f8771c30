/* Sets the placeholder address on the nodes that are off, and skips any that a resume or suspend
 * has locked. */
#include "resume/placeholder.h"

#include "lib/slurm/node.h"
#include "lib/state/lock.h"
#include "lib/util/hash.h"

/* Under the nodes' locks, so that it never replaces the address that resume has just set. */
int sr_give_placeholder_addresses(const struct sr_config *config, const struct sr_strv *names,
                                  struct sr_error *err)
{
    SR_STRV struct sr_strv locked = {0};
    SR_CLOSE int locks = sr_state_open_file(config->cluster.state_dir, SR_NODE_LOCKS, err);
    if (locks < 0)
        return -1;
    sr_strv_foreach (name, names)
        if (sr_lock_try(locks, sr_hash(name)) && sr_strv_add(&locked, name) < 0)
            return sr_fail_memory(err);
    return locked.count ? sr_slurm_nodes_fill_addresses(&locked, SR_PHASE_OFF, err) : 0;
}
