/* Quota, and a subnet's addresses. Azure gives both as lists of usages. */
#include <sys/param.h>

#include "lib/azure/client.h"
#include "lib/azure/resources.h"
#include "lib/cloud/readiness.h"
#include "lib/util/text.h"

enum { MOST_ROWS = 3 };

struct tally {
    const char *path; /* of what names a row */
    struct {
        const char *name;
        int64_t each;
    } rows[MOST_ROWS];
    struct sr_quota *tightest;
};

/* A gateway's subnet has a limit of -1. */
static bool note_usage(const cJSON *usage, void *context)
{
    const struct tally *tally = context;
    for (size_t i = 0; i < MOST_ROWS && tally->rows[i].name; i++) {
        struct sr_quota row = {.limit = sr_json_integer(usage, "limit"),
                               .used = MAX(0, sr_json_integer(usage, "currentValue")),
                               .each = MAX(1, tally->rows[i].each)};
        if (!sr_json_is(usage, tally->path, tally->rows[i].name) || row.limit < 0 ||
            (tally->tightest->each &&
             sr_quota_headroom(tally->tightest) <= sr_quota_headroom(&row)))
            continue;
        snprintf(row.name, sizeof(row.name), "%s",
                 sr_json_text(usage, "name.localizedValue") ?: tally->rows[i].name);
        *tally->tightest = row;
    }
    return true;
}

static int read_usages(struct sr_cloud *cloud, const char *url, struct tally *tally,
                       struct sr_outcome *outcome)
{
    *tally->tightest = (struct sr_quota){0};
    if (sr_rest_list(&cloud->arm, &(struct sr_request){.url = url},
                     &(struct sr_listing){.visit = note_usage, .context = tally}, outcome) < 0)
        return -1;
    if (tally->tightest->each)
        return 0;
    return sr_fail_as(outcome, SR_FAILURE_ABSENT, "Azure lists no limit for it");
}

/* Spot VMs count against neither their family's cores nor the region's. */
int sr_cloud_quota_read(struct sr_cloud *cloud, const char *region, const struct sr_size *size,
                        bool is_spot, struct sr_quota *tightest, struct sr_outcome *outcome)
{
    SR_FREE char *url = sr_arm_url(
        cloud, NULL, "Microsoft.Compute/locations/%s/usages?" SR_COMPUTE_VERSION, region);
    struct tally tally = {"name.value",
                          {{"virtualMachines", 1},
                           {is_spot ? "lowPriorityCores" : "cores", size->billed_cpus},
                           {is_spot ? NULL : size->family, size->billed_cpus}},
                          tightest};
    return read_usages(cloud, url, &tally, outcome);
}

int sr_cloud_addresses_read(struct sr_cloud *cloud, const struct sr_network *network,
                            struct sr_quota *addresses, struct sr_outcome *outcome)
{
    SR_FREE char *subnet = sr_azure_subnet_id(cloud->config, network->region);
    SR_FREE char *url =
        sr_format("%s%s/usages?" SR_NETWORK_VERSION, cloud->arm.endpoint, network->id);
    if (!subnet)
        return sr_fail_no_memory(outcome);
    return read_usages(cloud, url, &(struct tally){"id", {{subnet, 1}}, addresses}, outcome);
}
