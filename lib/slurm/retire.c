/* Drains, undrains or powers down a node through libslurm. */
#include "lib/slurm/retire.h"

#include "lib/slurm/client.h"
#include "lib/slurm/node.h"
#include "lib/slurm/version.h"

int sr_slurm_node_is_in_service(const char *name, struct sr_error *err)
{
    struct sr_slurm_node node;
    if (sr_slurm_node_load(name, &node, err) < 0)
        return -1;
    bool has_reason = node.is_draining || (node.is_down && *node.reason);
    return (node.phase == SR_PHASE_STARTING || node.phase == SR_PHASE_UP) && !has_reason;
}

int sr_slurm_node_retire(const char *name, enum sr_retirement step, const char *reason,
                         struct sr_error *err)
{
    static const uint32_t states[] = {
        [SR_DRAIN] = NODE_STATE_DRAIN,
        [SR_UNDRAIN] = NODE_STATE_UNDRAIN,
        [SR_DRAIN_AND_POWER_DOWN] = NODE_STATE_POWER_DOWN | NODE_STATE_POWER_DRAIN,
    };
    update_node_msg_t change;
    slurm_init_update_node_msg(&change);
    change.node_names = (char *)name;
    change.node_state = states[step];
    change.reason = (char *)reason;
    if (slurm_update_node(&change) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot %s %s", step == SR_UNDRAIN ? "undrain" : "drain", name);
    return 0;
}
