/* NICs and disks that outlive their VM, as a NIC may when the VM's creation fails.
 * An id is GROUP/PROVIDER/TYPE/NAME. */
#include "lib/azure/list_cache.h"
#include "lib/azure/resources.h"
#include "lib/util/clock.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    POLL_INTERVAL_MS = 3000,
    TIMEOUT_MS = 300000, /* Azure reserves the NIC of a failed VM for 180 s */
};

int sr_cloud_leftovers_find(struct sr_cloud *cloud, const struct sr_vm *vm, struct sr_strv *ids,
                            struct sr_outcome *outcome)
{
    if (!vm->group)
        return 0;
    SR_FREE char *prefix = sr_azure_part_prefix(cloud->config->cluster.name, vm->name);
    if (!prefix)
        return sr_fail_no_memory(outcome);
    const cJSON *summary =
        sr_list_cache_after(cloud, SR_LIST_NICS, vm->group, sr_now_ms(), outcome);
    const cJSON *nics = sr_json_at(summary, "loose_nics");
    const cJSON *nic;
    cJSON_ArrayForEach (nic, nics) {
        const char *name = cJSON_GetStringValue(nic) ?: "";
        if (sr_after_prefix(name, prefix) &&
            sr_strv_take(ids, sr_format("%s/" SR_NICS "/%s", vm->group, name)) < 0)
            return sr_fail_no_memory(outcome);
    }
    return summary ? 0 : -1;
}

/* Returns 1 once there is nothing more to do. */
static int try_deleting(struct sr_cloud *cloud, const char *url, struct sr_outcome *outcome)
{
    SR_REPLY struct sr_reply reply = {0};
    if (sr_arm_read(cloud, &(struct sr_request){.url = url}, &reply, outcome) < 0)
        return -1;
    if (!reply.json || sr_azure_part_is_attached(reply.json))
        return 1;
    if (sr_json_is(reply.json, "properties.provisioningState", "Deleting"))
        return 0;
    const struct sr_request request = {
        .method = "DELETE", .url = url, .rate_limit = SR_RATE_DELETE};
    return sr_rest_send(&cloud->arm, &request, &reply, outcome);
}

int sr_cloud_leftover_delete(struct sr_cloud *cloud, const char *id, struct sr_outcome *outcome)
{
    size_t group_length = strcspn(id, "/");
    SR_FREE char *group = strndup(id, group_length);
    const char *path = id + group_length + 1;
    const char *version = sr_after_prefix(path, SR_DISKS) ? SR_DISK_VERSION : SR_NETWORK_VERSION;
    SR_FREE char *url = group ? sr_arm_url(cloud, group, "%s?%s", path, version) : NULL;
    for (int64_t deadline = sr_now_ms() + TIMEOUT_MS;;) {
        int result = try_deleting(cloud, url, outcome);
        if (result > 0 || (result < 0 && outcome->failure == SR_FAILURE_ABSENT))
            return 0;
        if (result < 0 && outcome->failure != SR_FAILURE_TRANSIENT)
            return -1;
        if (sr_now_ms() > deadline)
            return result < 0 ? -1 : sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "it is still there");
        if (!sr_task_sleep(POLL_INTERVAL_MS))
            return sr_fail_cancelled(outcome);
    }
}
