#include "lib/azure/availability_set.h"

#include "lib/azure/resources.h"
#include "lib/azure/vm_body.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

struct sr_fabric {
    struct sr_fabric *next;
    const struct sr_pool *pool;
    const struct sr_region *region;
    bool is_busy;
    bool is_settled;
    int result;
    struct sr_outcome outcome;
};

void sr_fabrics_free(struct sr_fabric *fabrics)
{
    while (fabrics) {
        struct sr_fabric *next = fabrics->next;
        free(fabrics);
        fabrics = next;
    }
}

static struct sr_fabric *find_or_add(struct sr_cloud *cloud, const struct sr_node *node)
{
    struct sr_fabric *fabric = cloud->fabrics;
    while (fabric && (fabric->pool != node->pool || fabric->region != node->region))
        fabric = fabric->next;
    if (!fabric && (fabric = malloc(sizeof(*fabric)))) {
        *fabric = (struct sr_fabric){cloud->fabrics, node->pool, .region = node->region};
        cloud->fabrics = fabric;
    }
    return fabric;
}

/* Two programs may both find it absent; their PUTs are the same. */
static int provide(struct sr_cloud *cloud, const struct sr_node *node, struct sr_outcome *outcome)
{
    SR_FREE char *id = sr_azure_fabric_id(cloud->config, node);
    SR_FREE char *url = id ? sr_format("%s%s?" SR_COMPUTE_VERSION, cloud->arm.endpoint, id) : NULL;
    SR_JSON cJSON *body = sr_azure_fabric_body(cloud->config, node);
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
        .method = "PUT", .url = url, .body = body, .meter = SR_METER_WRITE};
    if (sr_rest_send(&cloud->arm, &put, &reply, outcome) < 0)
        return sr_fail_within(&outcome->error, "cannot create the pool's availability set");
    return 0;
}

int sr_fabric_provide(struct sr_cloud *cloud, const struct sr_node *node,
                      struct sr_outcome *outcome)
{
    struct sr_fabric *fabric = find_or_add(cloud, node);
    if (!fabric)
        return sr_fail_no_memory(outcome);
    SR_TURN bool *turn = sr_task_take_turn(&fabric->is_busy);
    if (!turn)
        return sr_fail_cancelled(outcome);
    if (!fabric->is_settled) {
        fabric->result = provide(cloud, node, &fabric->outcome);
        fabric->is_settled = !sr_task_is_cancelled();
    }
    *outcome = fabric->outcome;
    return fabric->result;
}
