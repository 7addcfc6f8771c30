/* Waits for the zone to register a VM, writes the A record if it does not, and deletes our
 * records again. */
#include "lib/power/dns_record.h"

#include "lib/power/plan.h"
#include "lib/util/clock.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    REGISTRATION_GRACE_MS = 15000, /* a little more than a negative answer is cached */
    MULTI_NODE_LEAD_MS = 10000,
    LOOKUP_INTERVAL_MS = 500,
    REREAD_INTERVAL_MS = 5000,
    MAX_ROUNDS = 12,
};

/* Looks the name up until the answer is right, or `also_final`, or the time is up. */
static enum sr_dns_answer await_answer(const struct sr_power_node *node, int64_t timeout_ms,
                                       enum sr_dns_answer also_final)
{
    if (!node->power->resolver)
        return SR_DNS_SILENT;
    for (int64_t deadline = sr_now_ms() + timeout_ms;;) {
        enum sr_dns_answer answer =
            sr_resolver_check(node->power->resolver, node->id.name, node->vm.address);
        if (answer == SR_DNS_RIGHT || answer == also_final || sr_now_ms() >= deadline ||
            !sr_task_sleep(LOOKUP_INTERVAL_MS))
            return answer;
    }
}

static bool registers_itself(const struct sr_power_node *node)
{
    struct sr_outcome outcome = {0};
    bool registers;
    if (sr_cloud_registers_names(node->power->cloud, node->id.region, &registers, &outcome) < 0 &&
        outcome.failure != SR_FAILURE_CANCELLED)
        sr_power_log(node, LOG_WARNING, &outcome, "%s; assuming no autoregistration",
                     outcome.error.text);
    return registers;
}

static bool find_listed(const struct sr_power_node *node, struct sr_record *record)
{
    return node->power->reads_by_page &&
           sr_cloud_record_find_listed(node->power->cloud, node->locked_ms, record);
}

/* A write is on condition that there is no record, so a listing that lacks it is enough. */
static int settle_once(const struct sr_power_node *node, bool is_first, struct sr_outcome *outcome)
{
    struct sr_cloud *cloud = node->power->cloud;
    SR_RECORD struct sr_record record = {.name = node->id.name, .is_urgent = node->is_multi_node};
    bool seems_absent = is_first && find_listed(node, &record) && record.owner == SR_RECORD_ABSENT;
    if (!seems_absent && sr_cloud_record_read(cloud, &record, outcome) < 0)
        return -1;
    enum sr_record_plan plan = sr_plan_record(&record, node->vm.address);
    if (plan == SR_RECORD_AWAIT)
        return sr_fail_as(outcome, SR_FAILURE_CONFLICT,
                          "another VM has registered the name, at %s; rename that VM",
                          record.address);
    if (plan == SR_RECORD_LEAVE)
        return sr_fail_as(outcome, SR_FAILURE_CONFIG,
                          "%s has a record of this name that is not this cluster's; delete it",
                          node->power->config->cluster.dns_zone);
    if (plan == SR_RECORD_KEEP)
        return 0;
    if (sr_cloud_record_write(cloud, &record, node->vm.address, outcome) < 0)
        return -1;
    sr_power_log(node, LOG_INFO, outcome, "record written");
    return 0;
}

/* A listing may lack a new record, so DNS has to agree that there is none. */
static bool is_known_from_listing(const struct sr_power_node *node, struct sr_record *record)
{
    struct sr_resolver *resolver = node->power->resolver;
    if (!find_listed(node, record))
        return false;
    return record->owner != SR_RECORD_ABSENT ||
           (resolver && sr_resolver_check(resolver, record->name, "0.0.0.0") == SR_DNS_MISSING);
}

static int delete_record(const struct sr_power_node *node, const struct sr_record *record,
                         struct sr_outcome *outcome)
{
    if (sr_cloud_record_delete(node->power->cloud, record, outcome) < 0)
        return -1;
    sr_power_log(node, LOG_INFO, outcome, "record deleted");
    return 0;
}

static int withdraw_once(const struct sr_power_node *node, bool is_first,
                         struct sr_outcome *outcome)
{
    SR_RECORD struct sr_record record = {.name = node->id.name};
    if (!(is_first && is_known_from_listing(node, &record)) &&
        sr_cloud_record_read(node->power->cloud, &record, outcome) < 0)
        return -1;
    if (record.owner == SR_RECORD_FOREIGN)
        sr_power_log(node, LOG_WARNING, outcome, "leaving a record that is not this cluster's");
    return record.owner == SR_RECORD_OURS ? delete_record(node, &record, outcome) : 0;
}

static int withdraw_stale_once(const struct sr_power_node *node, bool is_first,
                               struct sr_outcome *outcome)
{
    SR_RECORD struct sr_record record = {.name = node->id.name, .is_urgent = true};
    (void)is_first;
    if (sr_cloud_record_read(node->power->cloud, &record, outcome) < 0)
        return -1;
    bool is_stale = record.owner == SR_RECORD_OURS && sr_equal(record.address, node->vm.address);
    return is_stale ? delete_record(node, &record, outcome) : 0;
}

/* A conflict means that the record changed after it was read, perhaps by our own lost request. */
static int repeat_on_conflict(const struct sr_power_node *node,
                              int (*step)(const struct sr_power_node *, bool is_first,
                                          struct sr_outcome *),
                              const char *action)
{
    struct sr_outcome outcome = {0};
    for (int round = 1; step(node, round == 1, &outcome) < 0; round++)
        if (outcome.failure != SR_FAILURE_CONFLICT || round == MAX_ROUNDS ||
            !sr_task_sleep(round == 1 ? 0 : REREAD_INTERVAL_MS))
            return sr_power_report(node, &outcome, action);
    return 0;
}

static int settle(struct sr_power_node *node)
{
    struct sr_power *power = node->power;
    if (!node->is_multi_node)
        sr_task_wait_while(&power->has_multi_node_unpublished, sr_now_ms() + MULTI_NODE_LEAD_MS);
    int result = repeat_on_conflict(node, settle_once, "write the record");
    sr_power_note_published(node);
    return result;
}

int sr_power_dns_publish(struct sr_power_node *node)
{
    const struct sr_cluster_config *cluster = &node->power->config->cluster;
    if (registers_itself(node) &&
        await_answer(node, REGISTRATION_GRACE_MS, SR_DNS_WRONG) == SR_DNS_RIGHT)
        return 0;
    if (settle(node) < 0)
        return -1;
    if (await_answer(node, cluster->dns_wait * 1000, SR_DNS_RIGHT) != SR_DNS_RIGHT &&
        !sr_task_is_cancelled())
        sr_power_log(node, LOG_WARNING, NULL,
                     "its record is right, but does not resolve here; check dns_server, and that "
                     "%s is linked to the controller's VNet",
                     cluster->dns_zone);
    return 0;
}

int sr_power_dns_withdraw(struct sr_power_node *node)
{
    return repeat_on_conflict(node, withdraw_once, "delete the record");
}

int sr_power_dns_withdraw_from(const struct sr_power_node *node, const char *address)
{
    struct sr_power_node former = {.power = node->power, .id = node->id};
    snprintf(former.vm.address, sizeof(former.vm.address), "%s", address);
    return repeat_on_conflict(&former, withdraw_stale_once, "delete the record");
}
