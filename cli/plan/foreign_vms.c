/* Compares the VMs that carry this cluster's name with what this slurmctld has started. */
#include "cli/plan/foreign_vms.h"

#include "lib/cloud/inventory.h"
#include "lib/slurm/client.h"
#include "lib/slurm/conf_file.h"
#include "lib/slurm/controller.h"
#include "lib/slurm/node.h"
#include "lib/util/text.h"

/* A node whose VM is kept for its output is down. */
static bool was_never_started(const struct sr_slurm_node *node)
{
    return node->phase == SR_PHASE_UNKNOWN ||
           (node->phase == SR_PHASE_OFF && !node->slurmd_started && !node->is_down);
}

static int identify_controller(struct sr_config *config, struct sr_error *err)
{
    struct sr_controller controller;
    if (access(sr_slurm_conf_path(), R_OK) < 0)
        return sr_fail(err, "cannot read \"%s\": %m", sr_slurm_conf_path());
    sr_slurm_start();
    if (sr_slurm_controller_load(&controller, err) < 0)
        return -1;
    free(controller.servers);
    config->cluster.controller_ids = strdup(controller.ids);
    return config->cluster.controller_ids ? 0 : sr_fail_memory(err);
}

/* Adds the VMs that exist; once the controller is known, only those whose tags name none. */
static int list_doubtful(const struct sr_config *config, const struct sr_inventory *inventory,
                         struct sr_strv *vms, struct sr_error *err)
{
    sr_strv_foreach (name, &inventory->names) {
        const struct sr_vm *vm = &sr_inventory_find(inventory, name)->vm;
        if (vm->state != SR_VM_ABSENT && vm->state != SR_VM_DELETING &&
            (vm->lacks_controller || !config->cluster.controller_ids) && sr_strv_add(vms, name) < 0)
            return sr_fail_memory(err);
    }
    return 0;
}

static int find_never_started(const struct sr_strv *vms, struct sr_strv *foreign_vms,
                              struct sr_error *err)
{
    SR_FREE struct sr_slurm_node *nodes = calloc(vms->count + 1, sizeof(*nodes));
    if (!nodes)
        return sr_fail_memory(err);
    if (vms->count && sr_slurm_nodes_load(vms, nodes, err) < 0)
        return -1;
    for (size_t i = 0; i < vms->count; i++)
        if (was_never_started(&nodes[i]) && sr_strv_add(foreign_vms, vms->items[i]) < 0)
            return sr_fail_memory(err);
    return 0;
}

/* True if it has only learnt which controller this is, and so must look again. */
static bool look(struct sr_config *config, struct sr_cloud *cloud, struct sr_findings *findings)
{
    const struct sr_subject subject = {findings, "owner", "VMs"};
    SR_CLEANUP(sr_inventory_clear) struct sr_inventory inventory = {0};
    SR_STRV struct sr_strv vms = {0};
    SR_STRV struct sr_strv foreign_vms = {0};
    struct sr_outcome outcome;
    struct sr_error err;
    if (sr_cloud_inventory(cloud, &inventory, &outcome) < 0) {
        sr_find_outcome(&subject, SR_VERDICT_FAILED, &outcome,
                        "remove that cause, since `sregion reconcile` needs this list too");
        return false;
    }
    findings->out_of_memory |= list_doubtful(config, &inventory, &vms, &err) < 0;
    /* slurmctld is needed only now, since a new site has neither it nor VMs. */
    bool needs_ids = vms.count && !config->cluster.controller_ids;
    if (needs_ids ? identify_controller(config, &err) < 0
                  : find_never_started(&vms, &foreign_vms, &err) < 0) {
        sr_find(&subject, SR_VERDICT_FAILED, "cannot tell whose VM %s is: %s",
                vms.count ? vms.items[0] : "one", err.text);
        sr_advise(&subject,
                  "start slurmctld, or give a new cluster a name of its own in [cluster]");
    } else if (needs_ids) {
        return true;
    } else if (inventory.foreign_vms) {
        sr_find_message(&subject, SR_VERDICT_FAILED, inventory.foreign_example.text, NULL);
    } else if (foreign_vms.count) {
        sr_find(&subject, SR_VERDICT_FAILED,
                "%zu with this cluster's name, such as %s, were not started by this Slurm",
                foreign_vms.count, foreign_vms.items[0]);
        sr_advise(&subject, "if they are another controller's, change name in [cluster]; if they "
                            "are strays, `sregion reconcile` deletes them");
    } else {
        sr_find(&subject, SR_VERDICT_OK, "no other controller's have this cluster's name");
    }
    return false;
}

void sr_find_foreign_vms(struct sr_config *config, struct sr_cloud *cloud,
                         struct sr_findings *findings)
{
    if (look(config, cloud, findings))
        look(config, cloud, findings);
}
