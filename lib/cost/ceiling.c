/* Loads prices, spending and Slurm's nodes into a struct sr_headroom, stores which nodes were
 * admitted, and words the limit that was reached. */
#include "lib/cost/ceiling.h"

#include <math.h>

#include "lib/slurm/client.h"
#include "lib/slurm/node_state.h"
#include "lib/state/durable.h"
#include "lib/util/text.h"

#define ADMITTED "ceiling.json"

static double amount(const char *text)
{
    return text ? strtod(text, NULL) : INFINITY;
}

static enum sr_headroom_state state_of(const struct sr_slurm_node *node)
{
    if (node->phase == SR_PHASE_UNKNOWN)
        return SR_HEADROOM_ABSENT;
    if (node->phase == SR_PHASE_UP)
        return SR_HEADROOM_UP;
    if (!sr_node_is_closable(node, false))
        return SR_HEADROOM_ASKING;
    return sr_node_can_power_up(node) ? SR_HEADROOM_OFF : SR_HEADROOM_UNUSABLE;
}

static void add_pool_region(struct sr_ceiling *ceiling, struct sr_pool_region where, size_t first)
{
    struct sr_pool_headroom *pool_region =
        &ceiling->headroom.pool_regions[ceiling->headroom.pool_region_count++];
    *pool_region = (struct sr_pool_headroom){.where = where,
                                             .price = sr_price_of(&ceiling->spending.prices, where),
                                             .nodes = &ceiling->nodes[first],
                                             .count = where.pool->max_nodes};
    for (size_t i = first; i < first + pool_region->count; i++) {
        const char *name = ceiling->list.names.items[i];
        const struct sr_vm_life *vm = sr_vm_lives_find(&ceiling->spending.vms, name);
        ceiling->nodes[i] = (struct sr_headroom_node){.name = name,
                                                      .pool_region = pool_region,
                                                      .state = state_of(&ceiling->list.nodes[i]),
                                                      .has_vm = vm && !vm->ended};
    }
}

/* Slurm is asked first: a node that comes up meanwhile still counts as admitted. */
static int load_pool_regions(struct sr_ceiling *ceiling, struct sr_error *err)
{
    const struct sr_config *config = ceiling->config;
    size_t first = 0;
    if (sr_node_list_add_all(&ceiling->list, config, err) < 0 ||
        sr_node_list_ask(&ceiling->list, err) < 0 ||
        sr_spending_load(config, time(NULL), &ceiling->spending, err) < 0)
        return -1;
    ceiling->nodes = calloc(ceiling->list.names.count + 1, sizeof(*ceiling->nodes));
    ceiling->headroom.pool_regions =
        calloc(sr_pool_region_count(config) + 1, sizeof(*ceiling->headroom.pool_regions));
    if (!ceiling->nodes || !ceiling->headroom.pool_regions)
        return sr_fail_memory(err);
    for (struct sr_pool_region where = {0}; sr_pool_region_next(config, &where);) {
        add_pool_region(ceiling, where, first);
        first += where.pool->max_nodes;
    }
    return 0;
}

/* An admission lapses once Slurm has the node up, or no longer wants it. */
static int recall_admitted(struct sr_ceiling *ceiling, struct sr_error *err)
{
    SR_STRV struct sr_strv names = {0};
    SR_JSON cJSON *json = sr_durable_load(ceiling->config->cluster.state_dir, ADMITTED);
    ceiling->admitted = strdup(sr_json_text(json, "admitted") ?: "");
    if (!ceiling->admitted)
        return sr_fail_memory(err);
    if (sr_slurm_expand_hosts(ceiling->admitted, &names, err) < 0)
        return -1;
    sr_strv_foreach (name, &names) {
        struct sr_headroom_node *node = sr_ceiling_node(ceiling, name);
        if (node && node->state == SR_HEADROOM_ASKING)
            node->state = SR_HEADROOM_ADMITTED;
    }
    return 0;
}

int sr_ceiling_load(const struct sr_config *config, struct sr_ceiling *ceiling,
                    struct sr_error *err)
{
    struct sr_headroom *headroom = &ceiling->headroom;
    ceiling->config = config;
    headroom->hourly = amount(config->cluster.hourly_ceiling);
    headroom->monthly = amount(config->cluster.monthly_ceiling);
    if (!sr_ceiling_is_set(config))
        return 0;
    if (load_pool_regions(ceiling, err) < 0 || recall_admitted(ceiling, err) < 0)
        return -1;
    headroom->rate = ceiling->spending.per_hour;
    headroom->spent = ceiling->spending.this_month;
    sr_headroom_count_unmetered(headroom);
    sr_headroom_bar(headroom);
    return 0;
}

void sr_ceiling_clear(struct sr_ceiling *ceiling)
{
    sr_spending_clear(&ceiling->spending);
    sr_node_list_clear(&ceiling->list);
    free(ceiling->headroom.pool_regions);
    free(ceiling->nodes);
    free(ceiling->admitted);
    *ceiling = (struct sr_ceiling){0};
}

int sr_ceiling_store(const struct sr_ceiling *ceiling, struct sr_error *err)
{
    SR_STRV struct sr_strv names = {0};
    for (size_t i = 0; i < ceiling->list.names.count; i++)
        if (ceiling->nodes[i].state == SR_HEADROOM_ADMITTED &&
            sr_strv_add(&names, ceiling->nodes[i].name) < 0)
            return sr_fail_memory(err);
    SR_FREE char *list = sr_strv_join(&names, ",");
    SR_FREE char *folded = list ? sr_slurm_fold_hosts(list) : NULL;
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (!sr_json_put_text(json, "admitted", folded))
        return sr_fail_memory(err);
    return sr_equal(folded, ceiling->admitted)
               ? 0
               : sr_durable_store(ceiling->config->cluster.state_dir, ADMITTED, json, err);
}

static const struct sr_pool_headroom *find_pool_region(const struct sr_ceiling *ceiling,
                                                       struct sr_pool_region where)
{
    for (size_t i = 0; i < ceiling->headroom.pool_region_count; i++) {
        const struct sr_pool_headroom *pool_region = &ceiling->headroom.pool_regions[i];
        if (sr_pool_region_equal(pool_region->where, where))
            return pool_region;
    }
    return NULL;
}

struct sr_headroom_node *sr_ceiling_node(const struct sr_ceiling *ceiling, const char *name)
{
    struct sr_node node;
    if (!sr_node_find(ceiling->config, name, &node))
        return NULL;
    const struct sr_pool_headroom *pool_region = find_pool_region(ceiling, sr_node_where(&node));
    return pool_region && node.number <= (int64_t)pool_region->count
               ? &pool_region->nodes[node.number - 1]
               : NULL;
}

char *sr_ceiling_describe(const struct sr_ceiling *ceiling,
                          const struct sr_pool_headroom *pool_region, enum sr_headroom_limit limit)
{
    const struct sr_cluster_config *cluster = &ceiling->config->cluster;
    if (limit == SR_LIMIT_MONTHLY)
        return sr_format("the spending ceiling of %s %s a month has been reached",
                         cluster->monthly_ceiling, cluster->currency);
    if (limit == SR_LIMIT_HOURLY)
        return sr_format("the spending ceiling of %s %s an hour leaves too little for more VMs",
                         cluster->hourly_ceiling, cluster->currency);
    SR_FREE char *missing =
        sr_price_explain_missing(ceiling->config, &ceiling->spending.prices, pool_region->where);
    return missing ? sr_format("the spending ceiling needs prices, and %s", missing) : NULL;
}

char *sr_ceiling_explain(const struct sr_ceiling *ceiling, struct sr_pool_region where,
                         size_t nodes)
{
    const struct sr_pool_headroom *pool_region = find_pool_region(ceiling, where);
    enum sr_headroom_limit limit =
        pool_region ? sr_headroom_limit(&ceiling->headroom, pool_region, nodes) : SR_LIMIT_NONE;
    return limit ? sr_ceiling_describe(ceiling, pool_region, limit) : NULL;
}
