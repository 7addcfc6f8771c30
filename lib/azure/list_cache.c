#include "lib/azure/list_cache.h"

#include <sys/param.h>

#include "lib/azure/resources.h"
#include "lib/state/shared.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    SHORTEST_INTERVAL_MS = 1000,
    LONGEST_INTERVAL_MS = 3600 * 1000,
    INTERVAL_AFTER_FAILURE_MS = 5000,
    PATIENCE_MS = 3000, /* callers have another way, so they should hear of trouble soon */
};

struct sr_sweep {
    struct sr_sweep *next;
    enum sr_sweep_kind kind;
    char *group; /* in lower case; empty for the subscription */
    bool is_busy;
    cJSON *summary;
    int64_t failed_until_ms;
    struct sr_outcome failure;
};

struct collector {
    const struct sr_config *config;
    cJSON *entries;
    cJSON *loose_nics;
};

static bool collect_nic(const cJSON *nic, void *context)
{
    const struct collector *collector = context;
    const char *name = sr_json_text(nic, "name");
    const char *address = sr_azure_nic_address(nic);
    if (!sr_azure_nic_is_attached(nic))
        return !name || cJSON_AddItemToArray(collector->loose_nics, cJSON_CreateString(name));
    time_t created;
    SR_FREE char *node = sr_azure_part_owner(nic, collector->config, &created);
    if (!node || !address)
        return true;
    cJSON *entry = cJSON_AddObjectToObject(collector->entries, node);
    return sr_json_put_integer(entry, "created", created) &&
           sr_json_put_text(entry, "address", address);
}

static bool collect_vm(const cJSON *json, void *context)
{
    const struct collector *collector = context;
    struct sr_vm vm = {.name = sr_json_text(json, "name")};
    sr_azure_parse_vm(json, &collector->config->cluster, &vm);
    if (!vm.is_ours)
        return true;
    SR_FREE char *group = sr_azure_group_of(sr_json_text(json, "id"));
    cJSON *entry = cJSON_AddObjectToObject(collector->entries, vm.name);
    return sr_json_put_integer(entry, "state", vm.state) &&
           sr_json_put_integer(entry, "created", vm.created) &&
           sr_json_put_text(entry, "group", group) &&
           (!vm.lacks_controller || sr_json_put_integer(entry, "lacks_controller", 1));
}

static bool collect_record(const cJSON *json, void *context)
{
    const struct collector *collector = context;
    SR_RECORD struct sr_record record = {.name = sr_json_text(json, "name") ?: ""};
    if (!sr_azure_parse_record(json, &collector->config->cluster, &record))
        return false;
    cJSON *entry = cJSON_AddObjectToObject(collector->entries, record.name);
    return sr_json_put_integer(entry, "owner", record.owner) &&
           (record.owner != SR_RECORD_OURS || sr_json_put_text(entry, "version", record.version));
}

/* The intervals keep within Compute's and the zone's limits on lists, and leave reads for others.
 */
static const struct kind {
    const char *noun;
    const char *file;
    const char *member;
    bool (*collect)(const cJSON *item, void *context);
    int64_t interval_per_page_ms;
} kinds[] = {
    [SR_SWEEP_VMS] = {"VMs", "sweep", "vms", collect_vm, 200},
    [SR_SWEEP_NICS] = {"NICs", "nics", "addresses", collect_nic, 100},
    [SR_SWEEP_RECORDS] = {"records", "records", "records", collect_record, 1000},
};

static char *list_url(const struct sr_cloud *cloud, const struct sr_sweep *sweep)
{
    const char *group = *sweep->group ? sweep->group : NULL;
    if (sweep->kind == SR_SWEEP_RECORDS)
        return sr_arm_url(cloud, group, SR_ZONES "/%s/A?" SR_ZONE_VERSION,
                          cloud->config->cluster.dns_zone);
    return sr_arm_url(cloud, group, "%s",
                      sweep->kind == SR_SWEEP_VMS ? SR_VMS "?" SR_COMPUTE_VERSION
                                                  : SR_NICS "?" SR_NETWORK_VERSION);
}

/* Resource groups share the limits. */
static int64_t interval_ms(const struct sr_cloud *cloud, enum sr_sweep_kind kind, int pages)
{
    int64_t groups = 0;
    for (const struct sr_sweep *sweep = cloud->owner->sweeps; sweep; sweep = sweep->next)
        groups += sweep->kind == kind && *sweep->group;
    return MAX(SHORTEST_INTERVAL_MS, MAX(groups, 1) * pages * kinds[kind].interval_per_page_ms);
}

static int take_listing(struct sr_cloud *cloud, struct sr_sweep *sweep, struct sr_listing *listing,
                        struct sr_outcome *outcome)
{
    const struct kind *kind = &kinds[sweep->kind];
    int64_t began = sr_now_ms();
    SR_JSON cJSON *summary = cJSON_CreateObject();
    SR_FREE char *url = list_url(cloud, sweep);
    struct collector *collector = listing->context;
    *collector = (struct collector){
        cloud->config, cJSON_AddObjectToObject(summary, kind->member),
        sweep->kind == SR_SWEEP_NICS ? cJSON_AddArrayToObject(summary, "loose_nics") : NULL};
    listing->visit = kind->collect;
    const struct sr_request request = {.url = url,
                                       .meter = sweep->kind == SR_SWEEP_RECORDS ? SR_METER_ZONE_READ
                                                                                : SR_METER_READ,
                                       .is_urgent = true,
                                       .patience_ms = PATIENCE_MS};
    if (sr_rest_list(&cloud->arm, &request, listing, outcome) < 0)
        return sr_fail_within(&outcome->error, "cannot list the %s", kind->noun);
    if (!sr_json_put_integer(summary, "began_ms", began) ||
        !sr_json_put_integer(summary, "next_ms",
                             began + interval_ms(cloud, sweep->kind, listing->pages)))
        return sr_fail_no_memory(outcome);
    cJSON_Delete(sweep->summary);
    sweep->summary = SR_TAKE(summary);
    return 0;
}

static int64_t began_ms(const cJSON *summary)
{
    return sr_json_integer(summary, "began_ms");
}

/* One from the future would be believed, or waited for, until the next reboot. */
static bool is_believable(const cJSON *summary)
{
    return began_ms(summary) <= sr_now_ms() &&
           sr_json_integer(summary, "next_ms") <= sr_now_ms() + LONGEST_INTERVAL_MS;
}

/* Takes over another program's newer listing, or makes one if it is due. The file stays locked
 * meanwhile, so the others wait for this listing and do not make their own. */
static int refresh(struct sr_cloud *cloud, struct sr_sweep *sweep, int64_t after_ms,
                   struct sr_outcome *outcome)
{
    const struct sr_config *config = cloud->config;
    SR_FREE char *name =
        sr_format("%s%s%s.json", kinds[sweep->kind].file, *sweep->group ? "-" : "", sweep->group);
    SR_FREE char *subject = sr_format("%s %s %s", config->azure.subscription, config->cluster.name,
                                      config->cluster.dns_zone);
    SR_SHARED struct sr_shared shared = sr_shared_open(config->cluster.state_dir, name, subject);
    if (began_ms(shared.value) > began_ms(sweep->summary) && is_believable(shared.value)) {
        cJSON_Delete(sweep->summary);
        sweep->summary = SR_TAKE(shared.value);
    }
    if (began_ms(sweep->summary) > after_ms ||
        sr_now_ms() < sr_json_integer(sweep->summary, "next_ms"))
        return 0;
    struct collector collector;
    struct sr_listing listing = {.context = &collector};
    if (take_listing(cloud, sweep, &listing, outcome) == 0) {
        sr_shared_store(&shared, sweep->summary);
        return 0;
    }
    if (outcome->failure != SR_FAILURE_CANCELLED) {
        sr_log(LOG_WARNING, "request=%s: %s", *outcome->request_id ? outcome->request_id : "none",
               outcome->error.text);
        sweep->failure = *outcome;
        sweep->failed_until_ms =
            sr_now_ms() + MAX(INTERVAL_AFTER_FAILURE_MS, listing.retry_after_ms);
    }
    return -1;
}

static struct sr_sweep *find_sweep(struct sr_cloud *cloud, enum sr_sweep_kind kind,
                                   const char *group)
{
    SR_FREE char *key = strdup(group ?: "");
    if (!key)
        return NULL;
    sr_lowercase(key);
    for (struct sr_sweep *sweep = cloud->owner->sweeps; sweep; sweep = sweep->next)
        if (sweep->kind == kind && sr_equal(sweep->group, key))
            return sweep;
    struct sr_sweep *sweep = calloc(1, sizeof(*sweep));
    if (!sweep)
        return NULL;
    sweep->kind = kind;
    sweep->group = SR_TAKE(key);
    sweep->next = cloud->owner->sweeps;
    return cloud->owner->sweeps = sweep;
}

static int advance(struct sr_cloud *cloud, struct sr_sweep *sweep, int64_t after_ms,
                   struct sr_outcome *outcome)
{
    if (sr_now_ms() < sweep->failed_until_ms) {
        *outcome = sweep->failure;
        return -1;
    }
    /* The sleep comes before the turn, so that it keeps nobody from a listing that suits them. */
    int64_t due = sr_json_integer(sweep->summary, "next_ms");
    if (!sr_task_wait_while(NULL, MAX(due, after_ms + 1)))
        return sr_fail_cancelled(outcome);
    if (sweep->is_busy)
        return sr_task_wait_while(&sweep->is_busy, SR_FOREVER) ? 0 : sr_fail_cancelled(outcome);
    if (began_ms(sweep->summary) > after_ms || sr_now_ms() < sweep->failed_until_ms)
        return 0;
    sweep->is_busy = true;
    int result = refresh(cloud, sweep, after_ms, outcome);
    sweep->is_busy = false;
    return result;
}

const cJSON *sr_sweep_after(struct sr_cloud *cloud, enum sr_sweep_kind kind, const char *group,
                            int64_t after_ms, struct sr_outcome *outcome)
{
    struct sr_sweep *sweep = find_sweep(cloud, kind, group);
    if (!sweep) {
        (void)sr_fail_no_memory(outcome);
        return NULL;
    }
    while (began_ms(sweep->summary) <= after_ms)
        if (advance(cloud, sweep, after_ms, outcome) < 0)
            return NULL;
    return sweep->summary;
}

const cJSON *sr_sweep_latest(struct sr_cloud *cloud, enum sr_sweep_kind kind, const char *group)
{
    const struct sr_sweep *sweep = find_sweep(cloud, kind, group);
    return sweep ? sweep->summary : NULL;
}

void sr_sweeps_free(struct sr_sweep *sweeps)
{
    while (sweeps) {
        SR_FREE struct sr_sweep *sweep = sweeps;
        sweeps = sweep->next;
        cJSON_Delete(sweep->summary);
        free(sweep->group);
    }
}
