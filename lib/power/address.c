/* Sets a node's NodeAddr, after taking that address from any node that Slurm still has it for. */
#include "lib/power/address.h"

#include "lib/power/dns_record.h"
#include "lib/slurm/node_state.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

void sr_power_addresses_reserve(const struct sr_strv *names)
{
    struct sr_error err;
    if (sr_slurm_nodes_fill_addresses(names, SR_PHASE_STARTING, &err) < 0)
        sr_log(LOG_WARNING, "%s", err.text);
}

void sr_power_address_reserve(const struct sr_power_node *node)
{
    struct sr_error err;
    if (sr_slurm_node_lacks_address(&node->slurm, SR_PHASE_STARTING) &&
        sr_slurm_node_set_placeholder_address(node->id.name, &err) < 0)
        sr_power_log(node, LOG_WARNING, NULL, "%s", err.text);
}

int sr_power_node_abandon(const struct sr_power_node *node, struct sr_error *err)
{
    const struct sr_slurm_node *slurm = &node->slurm;
    const char *name = node->id.name;
    if (*slurm->address && sr_slurm_node_set_placeholder_address(name, err) < 0)
        return -1;
    if (sr_node_is_disabled_by_admin(slurm))
        return slurm->has_job || slurm->is_completing
                   ? sr_slurm_node_set_down(name, slurm->reason, err)
                   : 0;
    bool has_reason = sr_after_prefix(slurm->reason, SR_OUR_REASON);
    return sr_slurm_node_give_back(name, has_reason ? slurm->reason : SR_ABSENT_REASON, err);
}

/* Tasks that learn their addresses at the same moment share one answer. */
static int load_addresses(struct sr_power *power, struct sr_error *err)
{
    size_t loads = power->address_loads;
    sr_task_pause(1);
    if (power->address_loads != loads)
        return 0;
    if (sr_slurm_addresses_load(&power->addresses, err) < 0)
        return -1;
    power->address_loads++;
    return 0;
}

/* What fails here can wait for reconcile, since nothing answers for the node. */
static void clear_up_after(struct sr_power_node *former, const char *address)
{
    struct sr_error err;
    time_t slurmd_started = former->slurm.slurmd_started;
    if (sr_slurm_node_load(former->id.name, &former->slurm, &err) < 0 ||
        (former->slurm.phase == SR_PHASE_UP && former->slurm.slurmd_started == slurmd_started &&
         sr_power_node_abandon(former, &err) < 0))
        sr_power_log(former, LOG_WARNING, NULL, "%s", err.text);
    sr_power_dns_withdraw_from(former, address);
}

/* The cloud is asked only once the address is taken, since it may be slow to answer. */
static int take_address(const struct sr_power_node *node, const char *name,
                        struct sr_outcome *outcome)
{
    const char *address = node->vm.address;
    struct sr_power_node former = {.power = node->power, .id.name = name};
    SR_CLEANUP(sr_vm_clear) struct sr_vm vm = {.name = name};
    struct sr_outcome inspection = {0};
    if (sr_slurm_node_load(name, &former.slurm, &outcome->error) < 0)
        return -1;
    if (!sr_equal(former.slurm.address, address))
        return 0;
    if (sr_slurm_node_set_placeholder_address(name, &outcome->error) < 0)
        return -1;
    sr_power_log(node, LOG_WARNING, NULL, "taking the address %s from %s", address, name);
    if (!sr_node_find(node->power->config, name, &former.id))
        return 0;
    if (sr_cloud_vm_inspect(node->power->cloud, former.id.region, &(struct sr_vm){0}, &vm,
                            &inspection) < 0) {
        sr_power_report(&former, &inspection, "check it");
        return 0;
    }
    if (vm.is_ours && sr_equal(vm.address, address)) {
        if (sr_slurm_node_set_address(name, address, &outcome->error) < 0)
            return -1;
        return sr_fail_as(outcome, SR_FAILURE_CONFLICT, "the VM of %s has its address, %s", name,
                          address);
    }
    if (vm.state == SR_VM_ABSENT || vm.state == SR_VM_DELETING)
        clear_up_after(&former, address);
    return 0;
}

int sr_power_address_assign(struct sr_power_node *node, struct sr_outcome *outcome)
{
    SR_STRV struct sr_strv others = {0};
    outcome->failure = SR_FAILURE_TRANSIENT;
    if (load_addresses(node->power, &outcome->error) < 0)
        return -1;
    if (sr_slurm_addresses_find(&node->power->addresses, node->vm.address, node->id.name, &others) <
        0)
        return sr_fail_no_memory(outcome);
    sr_strv_foreach (name, &others)
        if (take_address(node, name, outcome) < 0)
            return -1;
    if (sr_task_is_cancelled())
        return sr_fail_cancelled(outcome);
    return sr_slurm_node_set_address(node->id.name, node->vm.address, &outcome->error);
}
