/* Creates a pool's availability set in a region when its first InfiniBand VM is asked for, and
 * remembers the result for the other nodes. */
#include "lib/azure/availability_set.h"

#include "lib/azure/resources.h"
#include "lib/azure/vm_body.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

struct sr_availability_set {
    struct sr_availability_set *next;
    struct sr_pool_region where;
    bool is_busy;
    bool is_settled;
    int result;
    struct sr_outcome outcome;
};

void sr_availability_sets_free(struct sr_availability_set *availability_sets)
{
    while (availability_sets) {
        struct sr_availability_set *next = availability_sets->next;
        free(availability_sets);
        availability_sets = next;
    }
}

static struct sr_availability_set *find_or_add(struct sr_cloud *cloud, const struct sr_node *node)
{
    struct sr_availability_set *set = cloud->availability_sets;
    while (set && !sr_pool_region_equal(set->where, sr_node_where(node)))
        set = set->next;
    if (!set && (set = malloc(sizeof(*set)))) {
        *set = (struct sr_availability_set){.next = cloud->availability_sets,
                                            .where = sr_node_where(node)};
        cloud->availability_sets = set;
    }
    return set;
}

/* Two programs may both find it absent; their PUTs are the same. */
static int provide(struct sr_cloud *cloud, const struct sr_node *node, struct sr_outcome *outcome)
{
    SR_FREE char *id = sr_azure_availability_set_id(cloud->config, node);
    SR_FREE char *url = id ? sr_format("%s%s?" SR_COMPUTE_VERSION, cloud->arm.endpoint, id) : NULL;
    SR_JSON cJSON *body = sr_azure_availability_set_body(cloud->config, node);
    SR_REPLY struct sr_reply reply = {0};
    if (!url || !body)
        return sr_fail_no_memory(outcome);
    if (sr_arm_read(cloud, &(struct sr_request){.url = url}, &reply, outcome) < 0)
        return sr_fail_within(&outcome->error, "cannot read the pool's availability set");
    if (sr_json_is(reply.json, "tags." SR_TAG_CLUSTER, cloud->config->cluster.name))
        return 0;
    if (reply.json)
        return sr_fail_as(outcome, SR_FAILURE_CONFIG,
                          "the availability set %s is not this cluster's; rename the pool",
                          strrchr(id, '/') + 1);
    const struct sr_request put = {
        .method = "PUT", .url = url, .body = body, .rate_limit = SR_RATE_WRITE};
    if (sr_rest_send(&cloud->arm, &put, &reply, outcome) < 0)
        return sr_fail_within(&outcome->error, "cannot create the pool's availability set");
    return 0;
}

int sr_availability_set_provide(struct sr_cloud *cloud, const struct sr_node *node,
                                struct sr_outcome *outcome)
{
    struct sr_availability_set *set = find_or_add(cloud, node);
    if (!set)
        return sr_fail_no_memory(outcome);
    SR_TURN bool *turn = sr_task_take_turn(&set->is_busy);
    if (!turn)
        return sr_fail_cancelled(outcome);
    if (!set->is_settled) {
        set->result = provide(cloud, node, &set->outcome);
        set->is_settled = !sr_task_is_cancelled();
    }
    *outcome = set->outcome;
    return set->result;
}
