/* Reads and writes the list of jobs with unsent output in a node's Extra field, and keeps
 * whatever else a site has put there. */
#include "lib/slurm/unsent.h"

#include "lib/slurm/client.h"
#include "lib/slurm/replies.h"
#include "lib/slurm/version.h"
#include "lib/util/grow.h"
#include "lib/util/json.h"
#include "lib/util/text.h"

#define PLAIN_TEXT "sregion_extra" /* an Extra that was no JSON object, while the mark is there */

char *sr_unsent_jobs_in(const char *extra)
{
    SR_JSON cJSON *json = cJSON_Parse(extra);
    return strdup(sr_json_text(json, SR_UNSENT_MARK) ?: "");
}

char *sr_unsent_put(const char *extra, const char *jobs)
{
    SR_JSON cJSON *json = cJSON_ParseWithOpts(extra, NULL, true);
    if (!cJSON_IsObject(json)) {
        cJSON_Delete(json);
        json = cJSON_CreateObject();
        if (!json || (extra && *extra && !sr_json_put_text(json, PLAIN_TEXT, extra)))
            return NULL;
    }
    cJSON_DeleteItemFromObject(json, SR_UNSENT_MARK);
    if (*jobs)
        return sr_json_put_text(json, SR_UNSENT_MARK, jobs) ? cJSON_PrintUnformatted(json) : NULL;
    const char *plain = sr_json_text(json, PLAIN_TEXT);
    if (cJSON_GetArraySize(json) == (plain ? 1 : 0))
        return strdup(plain ?: "");
    return cJSON_PrintUnformatted(json);
}

static bool in_service(const node_info_t *node)
{
    uint32_t not_up = NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_DOWN | NODE_STATE_POWERING_UP;
    return (node->node_state & NODE_STATE_BASE) != NODE_STATE_DOWN && !(node->node_state & not_up);
}

static const node_info_t *load_node(const char *name, node_info_msg_t **list, struct sr_error *err)
{
    if (slurm_load_node_single(list, (char *)name, SHOW_ALL) != SLURM_SUCCESS) {
        sr_slurm_fail(err, "cannot ask slurmctld about %s", name);
        return NULL;
    }
    if ((*list)->record_count > 0 && sr_equal((*list)->node_array->name, name))
        return (*list)->node_array;
    sr_error_set(err, "slurmctld has no node %s", name);
    return NULL;
}

static int write_mark(const node_info_t *node, const char *jobs, struct sr_error *err)
{
    SR_FREE char *old = sr_unsent_jobs_in(node->extra);
    if (sr_equal(old, jobs))
        return 0;
    SR_FREE char *extra = sr_unsent_put(node->extra, jobs);
    if (!extra)
        return sr_fail_memory(err);
    update_node_msg_t change;
    slurm_init_update_node_msg(&change);
    change.node_names = node->name;
    change.extra = extra;
    /* An update without it would erase the Reason of a node that is neither down nor drained. */
    if ((node->node_state & NODE_STATE_BASE) != NODE_STATE_DOWN &&
        !(node->node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL)))
        change.reason = node->reason;
    if (slurm_update_node(&change) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot tell slurmctld whether %s has unsent output", node->name);
    return 0;
}

int sr_slurm_unsent_set(const char *node, const char *jobs, bool *is_in_service,
                        struct sr_error *err)
{
    SR_NODE_REPLY node_info_msg_t *list = NULL;
    const node_info_t *info = load_node(node, &list, err);
    if (!info)
        return -1;
    if (is_in_service)
        *is_in_service = in_service(info);
    return write_mark(info, jobs, err);
}

static int split_jobs(const node_info_t *node, struct sr_strv *items)
{
    SR_FREE char *jobs = sr_unsent_jobs_in(node->extra);
    return !jobs || (*jobs && sr_strv_split(items, jobs, ',') < 0) ? -1 : 0;
}

int sr_slurm_unsent_drop(const char *node, uint32_t job_id, struct sr_error *err)
{
    SR_NODE_REPLY node_info_msg_t *list = NULL;
    SR_STRV struct sr_strv items = {0};
    SR_FREE char *others = NULL;
    const node_info_t *info = load_node(node, &list, err);
    if (!info)
        return -1;
    if (split_jobs(info, &items) < 0)
        return sr_fail_memory(err);
    sr_strv_foreach (item, &items)
        if (strtoul(item, NULL, 10) != job_id &&
            sr_append(&others, "%s%s", others ? "," : "", item) < 0)
            return sr_fail_memory(err);
    return write_mark(info, others ?: "", err);
}

static int add_jobs(const node_info_t *node, struct sr_unsent_list *list)
{
    SR_STRV struct sr_strv items = {0};
    if (split_jobs(node, &items) < 0)
        return -1;
    sr_strv_foreach (item, &items) {
        char *rest;
        struct sr_unsent *unsent = SR_GROW(list);
        if (!unsent)
            return -1;
        *unsent = (struct sr_unsent){strdup(node->name), .is_in_service = in_service(node)};
        unsent->job_id = strtoul(item, &rest, 10);
        unsent->uid = *rest ? strtoul(rest + 1, NULL, 10) : 0;
        if (!unsent->node)
            return -1;
    }
    return 0;
}

int sr_slurm_unsent_load(struct sr_unsent_list *list, struct sr_error *err)
{
    SR_NODE_REPLY node_info_msg_t *nodes = NULL;
    if (slurm_load_node(0, &nodes, SHOW_ALL) != SLURM_SUCCESS)
        return errno == ESLURM_ACCESS_DENIED
                   ? 0
                   : sr_slurm_fail(err, "cannot ask slurmctld for its nodes");
    for (uint32_t i = 0; i < nodes->record_count; i++)
        if (nodes->node_array[i].name && add_jobs(&nodes->node_array[i], list) < 0)
            return sr_fail_memory(err);
    return 0;
}

void sr_unsent_list_clear(struct sr_unsent_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].node);
    free(list->items);
    *list = (struct sr_unsent_list){0};
}
