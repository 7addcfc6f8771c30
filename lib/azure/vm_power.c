/* Deallocating a VM, and starting it again. */
#include "lib/azure/client.h"
#include "lib/azure/errors.h"
#include "lib/util/clock.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum { POLL_MS = 5000, TIMEOUT_MS = 15 * 60000 };

static int await_operation(struct sr_cloud *cloud, const struct sr_reply *accepted,
                           struct sr_outcome *outcome)
{
    int64_t deadline = sr_now_ms() + TIMEOUT_MS;
    for (int64_t pause = accepted->retry_after_ms; sr_now_ms() < deadline;) {
        SR_REPLY struct sr_reply reply = {0};
        if (!sr_task_sleep(pause ?: POLL_MS))
            return sr_fail_cancelled(outcome);
        const struct sr_request poll = {.url = accepted->operation};
        if (sr_rest_send(&cloud->arm, &poll, &reply, outcome) < 0)
            return -1;
        int result = sr_azure_operation_result(reply.json, outcome);
        if (result != 0)
            return result < 0 ? -1 : 0;
        pause = reply.retry_after_ms;
    }
    return sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "Azure has not finished after %d minutes",
                      TIMEOUT_MS / 60000);
}

static int act(struct sr_cloud *cloud, const struct sr_vm *vm, const char *action,
               struct sr_outcome *outcome)
{
    if (!vm->is_ours)
        return sr_fail_as(outcome, SR_FAILURE_CONFIG, "the VM is not this cluster's");
    SR_FREE char *url =
        sr_arm_url(cloud, vm->group, SR_VMS "/%s/%s?" SR_COMPUTE_VERSION, vm->name, action);
    SR_REPLY struct sr_reply reply = {0};
    const struct sr_request request = {
        .method = "POST", .url = url, .rate_limit = SR_RATE_WRITE, .takes_empty = true};
    if (sr_rest_send(&cloud->arm, &request, &reply, outcome) < 0)
        return -1;
    return reply.operation ? await_operation(cloud, &reply, outcome) : 0;
}

int sr_cloud_vm_deallocate(struct sr_cloud *cloud, struct sr_vm *vm, struct sr_outcome *outcome)
{
    if (vm->has_ephemeral_disk)
        return sr_fail_as(outcome, SR_FAILURE_CONFIG, "its OS disk is ephemeral");
    if (act(cloud, vm, "deallocate", outcome) < 0)
        return -1;
    vm->is_stopped = vm->is_deallocated = true;
    vm->is_running = false;
    return 0;
}

int sr_cloud_vm_start(struct sr_cloud *cloud, struct sr_vm *vm, struct sr_outcome *outcome)
{
    if (act(cloud, vm, "start", outcome) < 0)
        return -1;
    vm->state = SR_VM_READY;
    vm->is_stopped = vm->is_deallocated = false;
    vm->is_running = true;
    return 0;
}
