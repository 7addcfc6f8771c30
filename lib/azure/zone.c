/* The cluster's Private DNS zone: its links and its A records. */
#include "lib/azure/client.h"
#include "lib/azure/list_cache.h"
#include "lib/azure/resources.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    TTL_SECONDS = 10, /* as Azure's own records have; addresses are soon reused */
};

char *sr_zone_url(const struct sr_cloud *cloud, const char *collection, const char *name)
{
    return sr_arm_url(cloud, cloud->config->azure.dns_resource_group,
                      SR_ZONES "/%s%s%s?" SR_ZONE_VERSION, cloud->config->cluster.dns_zone,
                      collection, name);
}

static bool collect_link(const cJSON *link, void *context)
{
    struct sr_strv *registering = context;
    const char *vnet = sr_azure_link_registers(link);
    if (!vnet)
        return true;
    char *prefix = sr_format("%s/", vnet);
    if (prefix)
        sr_lowercase(prefix);
    return sr_strv_take(registering, prefix) == 0;
}

/* Once for each program, also if it fails. */
static int read_links(struct sr_cloud *cloud, struct sr_outcome *outcome)
{
    SR_TURN bool *turn = sr_task_take_turn(&cloud->links.is_busy);
    if (!turn)
        return sr_fail_cancelled(outcome);
    if (!cloud->links.is_read) {
        SR_FREE char *url = sr_zone_url(cloud, SR_ZONE_LINKS, "");
        const struct sr_request request = {
            .url = url, .rate_limit = SR_RATE_ZONE_READ, .is_urgent = true};
        struct sr_listing listing = {.visit = collect_link, .context = &cloud->links.registering};
        if (sr_rest_list(&cloud->arm, &request, &listing, &cloud->links.outcome) < 0)
            sr_error_prefix(&cloud->links.outcome.error, "cannot list the zone's links");
        cloud->links.is_read = cloud->links.outcome.failure != SR_FAILURE_CANCELLED;
    }
    *outcome = cloud->links.outcome;
    return outcome->failure == SR_FAILURE_NONE ? 0 : -1;
}

int sr_cloud_registers_names(struct sr_cloud *cloud, const struct sr_region *region,
                             bool *registers, struct sr_outcome *outcome)
{
    *registers = false;
    if (read_links(cloud, outcome) < 0)
        return -1;
    SR_FREE char *subnet = sr_azure_subnet_id(cloud->config, region);
    if (!subnet)
        return sr_fail_no_memory(outcome);
    sr_lowercase(subnet);
    sr_strv_foreach (vnet, &cloud->links.registering)
        *registers = *registers || sr_after_prefix(subnet, vnet);
    return 0;
}

void sr_record_clear(struct sr_record *record)
{
    free(SR_TAKE(record->version));
}

int sr_cloud_record_read(struct sr_cloud *cloud, struct sr_record *record,
                         struct sr_outcome *outcome)
{
    SR_FREE char *url = sr_zone_url(cloud, "/A/", record->name);
    SR_REPLY struct sr_reply reply = {0};
    const struct sr_request request = {
        .url = url, .rate_limit = SR_RATE_ZONE_READ, .is_urgent = record->is_urgent};
    if (sr_arm_read(cloud, &request, &reply, outcome) < 0)
        return -1;
    if (!sr_azure_parse_record(reply.json, &cloud->config->cluster, record))
        return sr_fail_no_memory(outcome);
    return 0;
}

bool sr_cloud_record_find_listed(struct sr_cloud *cloud, int64_t after_ms, struct sr_record *record)
{
    struct sr_outcome ignored;
    const cJSON *summary = sr_list_cache_after(
        cloud, SR_LIST_RECORDS, cloud->config->azure.dns_resource_group, after_ms, &ignored);
    const cJSON *entry = cJSON_GetObjectItem(sr_json_at(summary, "records"), record->name);
    sr_record_clear(record);
    record->owner = (enum sr_record_owner)sr_json_integer(entry, "owner");
    record->version = strdup(sr_json_text(entry, "version") ?: "");
    return summary && record->version;
}

/* A PUT of the body, or a DELETE without one, on condition that the record is as it was read. */
static int change_record(struct sr_cloud *cloud, const struct sr_record *record, const cJSON *body,
                         struct sr_outcome *outcome)
{
    bool exists = record->owner != SR_RECORD_ABSENT;
    if (exists && record->owner != SR_RECORD_OURS)
        return sr_fail_as(outcome, SR_FAILURE_CONFIG, "the record is not this cluster's");
    SR_FREE char *url = sr_zone_url(cloud, "/A/", record->name);
    SR_FREE char *condition =
        exists ? sr_format("If-Match: %s", record->version) : strdup("If-None-Match: *");
    if (!condition)
        return sr_fail_no_memory(outcome);
    SR_REPLY struct sr_reply reply = {0};
    const struct sr_request request = {.method = body ? "PUT" : "DELETE",
                                       .url = url,
                                       .body = body,
                                       .condition = condition,
                                       .rate_limit =
                                           body ? SR_RATE_ZONE_WRITE : SR_RATE_ZONE_DELETE,
                                       .is_urgent = record->is_urgent};
    return sr_rest_send(&cloud->arm, &request, &reply, outcome);
}

int sr_cloud_record_write(struct sr_cloud *cloud, const struct sr_record *record,
                          const char *address, struct sr_outcome *outcome)
{
    SR_JSON cJSON *body = cJSON_CreateObject();
    cJSON *entry = sr_json_put_list_of_one(body, "properties.aRecords");
    if (!sr_json_put_text(entry, "ipv4Address", address) ||
        !sr_json_put_integer(body, "properties.ttl", TTL_SECONDS) ||
        !sr_azure_put_marks(
            cJSON_AddObjectToObject(cJSON_GetObjectItem(body, "properties"), "metadata"),
            &cloud->config->cluster, record->name))
        return sr_fail_no_memory(outcome);
    return change_record(cloud, record, body, outcome);
}

int sr_cloud_record_delete(struct sr_cloud *cloud, const struct sr_record *record,
                           struct sr_outcome *outcome)
{
    return record->owner == SR_RECORD_ABSENT ? 0 : change_record(cloud, record, NULL, outcome);
}
