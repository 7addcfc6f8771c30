/* Makes peerings, the zone and its links. */
#include <sys/param.h>

#include "lib/azure/client.h"
#include "lib/azure/errors.h"
#include "lib/azure/resources.h"
#include "lib/cloud/network.h"
#include "lib/util/clock.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

#define ONLY_IF_NEW "If-None-Match: *"

enum { TIMEOUT_MINUTES = 10, TIMEOUT_MS = TIMEOUT_MINUTES * 60000, POLL_INTERVAL_MS = 2000 };

/* A provider may name either URL, and the operation's says more. */
static int await_work(struct sr_cloud *cloud, const struct sr_reply *accepted,
                      struct sr_outcome *outcome)
{
    bool by_status = !accepted->operation;
    if (by_status && !(accepted->is_pending && accepted->location))
        return 0;
    const struct sr_request request = {.url = accepted->operation ?: accepted->location,
                                       .timeout_ms = TIMEOUT_MS,
                                       .takes_empty = by_status};
    for (int64_t deadline = sr_now_ms() + TIMEOUT_MS; sr_now_ms() < deadline;) {
        SR_REPLY struct sr_reply reply = {0};
        /* By status, a refusal is the work's own. */
        if (sr_rest_send(&cloud->arm, &request, &reply, outcome) < 0)
            return by_status
                       ? -1
                       : sr_fail_within(&outcome->error, "it was accepted, but cannot be followed");
        int result = by_status ? !reply.is_pending : sr_azure_operation_result(reply.json, outcome);
        if (result != 0)
            return MIN(result, 0);
        if (!sr_task_sleep(MIN(reply.retry_after_ms ?: POLL_INTERVAL_MS, TIMEOUT_MS)))
            return sr_fail_cancelled(outcome);
    }
    return sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "Azure has not finished within %d minutes",
                      TIMEOUT_MINUTES);
}

/* If it is there already, a reply was lost or somebody else was quicker. */
static int create(struct sr_cloud *cloud, const char *url, const cJSON *body, const char *condition,
                  struct sr_outcome *outcome)
{
    SR_REPLY struct sr_reply reply = {0};
    const struct sr_request request = {.method = "PUT",
                                       .url = url,
                                       .body = body,
                                       .condition = condition,
                                       .rate_limit = SR_RATE_WRITE,
                                       .timeout_ms = TIMEOUT_MS};
    if (sr_rest_send(&cloud->arm, &request, &reply, outcome) == 0 &&
        await_work(cloud, &reply, outcome) == 0)
        return 0;
    if (!sr_cloud_was_forbidden(outcome))
        return sr_azure_failed_with(outcome, "PreconditionFailed") ? 0 : -1;
    char *usual_fix = strstr(outcome->error.text, "; " SR_GRANT_ROLE);
    if (usual_fix)
        *usual_fix = '\0';
    const struct sr_error refusal = outcome->error;
    return sr_fail(&outcome->error, "%s; " SR_GRANT_SETUP_ROLE, refusal.text);
}

int sr_cloud_peering_create(struct sr_cloud *cloud, const struct sr_network *from,
                            const struct sr_network *to, struct sr_outcome *outcome)
{
    SR_FREE char *name = sr_azure_connection_name(cloud->config, to->id);
    SR_JSON cJSON *body = cJSON_CreateObject();
    if (!name || !sr_json_put_text(body, "properties.remoteVirtualNetwork.id", to->id) ||
        !sr_json_put(body, "properties.allowVirtualNetworkAccess", cJSON_CreateTrue()) ||
        !sr_json_put(body, "properties.allowForwardedTraffic", cJSON_CreateFalse()))
        return sr_fail_no_memory(outcome);
    SR_FREE char *url = sr_format("%s%s/virtualNetworkPeerings/%s?" SR_NETWORK_VERSION,
                                  cloud->arm.endpoint, from->id, name);
    return create(cloud, url, body, NULL, outcome);
}

static cJSON *global_resource(const struct sr_config *config)
{
    SR_JSON cJSON *body = cJSON_CreateObject();
    bool ok = sr_json_put_text(body, "location", "global") &&
              sr_json_put_text(body, "tags." SR_TAG_CLUSTER, config->cluster.name);
    return ok ? SR_TAKE(body) : NULL;
}

int sr_cloud_zone_create(struct sr_cloud *cloud, struct sr_outcome *outcome)
{
    SR_FREE char *url = sr_zone_url(cloud, "", "");
    SR_JSON cJSON *body = global_resource(cloud->config);
    return body ? create(cloud, url, body, ONLY_IF_NEW, outcome) : sr_fail_no_memory(outcome);
}

static int put_link(struct sr_cloud *cloud, const struct sr_network *network, bool registers,
                    const char *condition, struct sr_outcome *outcome)
{
    SR_FREE char *name = sr_azure_connection_name(cloud->config, network->id);
    SR_JSON cJSON *body = global_resource(cloud->config);
    if (!name || !body || !sr_json_put_text(body, "properties.virtualNetwork.id", network->id) ||
        !sr_json_put(body, "properties.registrationEnabled", cJSON_CreateBool(registers)))
        return sr_fail_no_memory(outcome);
    SR_FREE char *url = sr_zone_url(cloud, SR_ZONE_LINKS "/", name);
    return create(cloud, url, body, condition, outcome);
}

/* Only Azure's refusal tells of the other zone, and the refused link may be left as a failed one.
 */
int sr_cloud_link_create(struct sr_cloud *cloud, const struct sr_network *network,
                         struct sr_outcome *outcome)
{
    if (put_link(cloud, network, true, network->link_is_ours ? NULL : ONLY_IF_NEW, outcome) == 0)
        return 0;
    if (!strcasestr(outcome->error.text, "auto-registration"))
        return -1;
    return put_link(cloud, network, false, NULL, outcome);
}
