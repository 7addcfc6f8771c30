#include "cli/strangers.h"

#include "lib/cloud/inventory.h"
#include "lib/slurm/client.h"
#include "lib/slurm/conf_file.h"
#include "lib/slurm/node.h"
#include "lib/util/text.h"

/* A node whose VM is kept for its output is down. */
static bool was_never_started(const struct sr_slurm_node *node)
{
    return node->phase == SR_PHASE_UNKNOWN ||
           (node->phase == SR_PHASE_OFF && !node->slurmd_started && !node->is_down);
}

static int sift(const struct sr_strv *vms, struct sr_strv *strangers, struct sr_error *err)
{
    SR_FREE struct sr_slurm_node *nodes = calloc(vms->count, sizeof(*nodes));
    if (!nodes)
        return sr_fail_memory(err);
    if (access(sr_slurm_conf_path(), R_OK) < 0)
        return sr_fail(err, "cannot read \"%s\": %m", sr_slurm_conf_path());
    sr_slurm_start();
    if (sr_slurm_nodes_load(vms, nodes, err) < 0)
        return -1;
    for (size_t i = 0; i < vms->count; i++)
        if (was_never_started(&nodes[i]) && sr_strv_add(strangers, vms->items[i]) < 0)
            return sr_fail_memory(err);
    return 0;
}

void sr_find_strangers(struct sr_cloud *cloud, struct sr_findings *findings)
{
    const struct sr_matter matter = {findings, "owner", "VMs"};
    SR_CLEANUP(sr_inventory_clear) struct sr_inventory inventory = {0};
    SR_STRV struct sr_strv vms = {0};
    SR_STRV struct sr_strv strangers = {0};
    struct sr_outcome outcome;
    if (sr_cloud_inventory(cloud, &inventory, &outcome) < 0) {
        sr_find_outcome(&matter, SR_VERDICT_FAILED, &outcome,
                        "remove that cause, since `sregion reconcile` needs this list too");
        return;
    }
    sr_strv_foreach (name, &inventory.names) {
        enum sr_vm_state state = sr_inventory_find(&inventory, name)->vm.state;
        if (state != SR_VM_ABSENT && state != SR_VM_DELETING)
            findings->out_of_memory |= sr_strv_add(&vms, name) < 0;
    }
    if (vms.count && sift(&vms, &strangers, &outcome.error) < 0) {
        sr_find(&matter, SR_VERDICT_FAILED, "cannot tell whose VM %s is: %s", vms.items[0],
                outcome.error.text);
        sr_advise(&matter, "start slurmctld, or give a new cluster a name of its own in [cluster]");
    } else if (strangers.count) {
        sr_find(&matter, SR_VERDICT_FAILED,
                "%zu with this cluster's name, such as %s, were not started by this Slurm",
                strangers.count, strangers.items[0]);
        sr_advise(&matter, "if they are another controller's, change name in [cluster]; if they "
                           "are strays, `sregion reconcile` deletes them");
    } else {
        sr_find(&matter, SR_VERDICT_OK, "no other controller's have this cluster's name");
    }
}
