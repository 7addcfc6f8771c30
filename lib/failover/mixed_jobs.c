/* Rewrites a pending job's excluded nodes, so that they leave it the first of its regions that
 * is open. */
#include "lib/failover/mixed_jobs.h"

#include "lib/config/nodes.h"
#include "lib/job/notes.h"
#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "lib/slurm/job_regions.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

enum {
    MAX_CHANGES = 1000 /* at a time: each is a write under slurmctld's locks */
};

struct steering {
    const struct sr_config *config;
    struct sr_closures closures;
    int changes;
};

struct route {
    const struct sr_job *job;
    struct sr_strv regions; /* where it may go, best first */
    char *own;              /* the host list that its user excluded */
    char *excluded;         /* that, and ours */
    bool has_changed;
};

static void clear_route(struct route *route)
{
    sr_strv_clear(&route->regions);
    free(route->own);
    free(route->excluded);
}

static bool is_in(const char *name, const struct sr_config *config, struct sr_pool_region where)
{
    struct sr_node node;
    return sr_node_find(config, name, &node) && sr_pool_region_equal(sr_node_where(&node), where);
}

/* 1 if the host list has every node that the pool has in the region, 0 if not, or -1. */
static int covers(const char *hostlist, struct sr_pool_region where, struct sr_error *err)
{
    SR_FREE char *nodes = sr_pool_region_hostlist(where);
    return nodes ? sr_slurm_hosts_cover(hostlist, nodes, err) : sr_fail_memory(err);
}

static bool constraint_allows(const struct sr_job *job, struct sr_pool_region where)
{
    bool names_a_region = false;
    sr_strv_foreach (each, &where.pool->regions)
        names_a_region |= sr_job_may_use_region(job->features, "", each);
    return !names_a_region || sr_job_may_use_region(job->features, "", where.region);
}

/* Leaves *chosen alone if the job has nowhere to go in the pool. */
static int choose(const struct steering *steering, const struct route *route,
                  const struct sr_pool *pool, const char **chosen, struct sr_error *err)
{
    sr_strv_foreach (region, &route->regions) {
        const struct sr_pool_region where = {pool, region};
        if (!sr_strv_has(&pool->regions, region) || !constraint_allows(route->job, where) ||
            sr_closures_find(&steering->closures, where))
            continue;
        int is_ruled_out = covers(route->own, where, err);
        if (is_ruled_out < 0)
            return -1;
        if (!is_ruled_out) {
            *chosen = region;
            break;
        }
    }
    return 0;
}

/* Excludes all of the pool's other regions, and in this one only what the user did. */
static int turn_to(const struct sr_config *config, struct route *route,
                   struct sr_pool_region chosen, struct sr_error *err)
{
    const struct sr_pool *pool = chosen.pool;
    SR_STRV struct sr_strv before = {0};
    SR_STRV struct sr_strv after = {0};
    if (sr_slurm_expand_hosts(route->excluded, &before, err) < 0)
        return -1;
    sr_strv_foreach (name, &before)
        if (!is_in(name, config, chosen) && sr_strv_add(&after, name) < 0)
            return sr_fail_memory(err);
    sr_strv_foreach (region, &pool->regions)
        if (!sr_equal(region, chosen.region) &&
            sr_strv_take(&after, sr_pool_region_hostlist(sr_pool_in(pool, region))) < 0)
            return sr_fail_memory(err);
    if (*route->own && sr_strv_add(&after, route->own) < 0)
        return sr_fail_memory(err);
    SR_FREE char *all = sr_strv_join(&after, ",");
    free(route->excluded);
    route->excluded = all ? sr_slurm_fold_hosts(all) : NULL;
    route->has_changed = true;
    sr_log(LOG_INFO, "job=%u: its region in %s is now %s", route->job->id, pool->section.name,
           chosen.region);
    return route->excluded ? 0 : sr_fail_memory(err);
}

static int plan_route(const struct steering *steering, struct route *route, struct sr_error *err)
{
    const struct sr_job *job = route->job;
    SR_STRV struct sr_strv partitions = {0};
    SR_FREE char *regions = sr_note_value(job->admin_comment, SR_BURST_NOTE);
    route->own = sr_note_value(job->admin_comment, SR_EXCLUDE_NOTE);
    route->excluded = strdup(job->excluded_nodes);
    if (!regions || !route->own || !route->excluded ||
        sr_strv_split(&route->regions, regions, ',') < 0 ||
        sr_strv_split(&partitions, job->partition, ',') < 0)
        return sr_fail_memory(err);
    sr_strv_foreach (name, &partitions) {
        const struct sr_pool *pool = sr_config_pool(steering->config, name);
        const char *chosen = NULL;
        if (pool && choose(steering, route, pool, &chosen, err) < 0)
            return -1;
        int is_shut_out = chosen ? covers(route->excluded, sr_pool_in(pool, chosen), err) : 0;
        if (is_shut_out < 0 ||
            (is_shut_out && turn_to(steering->config, route, sr_pool_in(pool, chosen), err) < 0))
            return -1;
    }
    return 0;
}

/* One job's trouble must not hold up the others' failover. */
static int steer(const struct sr_job *job, void *context, struct sr_error *err)
{
    struct steering *steering = context;
    SR_CLEANUP(clear_route) struct route route = {.job = job};
    SR_FREE char *regions = sr_note_value(job->admin_comment, SR_BURST_NOTE);
    if (!job->is_pending || !regions || !*regions || steering->changes == MAX_CHANGES)
        return 0;
    int result = plan_route(steering, &route, err);
    if (result == 0 && route.has_changed) {
        const struct sr_job_change change = {.excluded_nodes = route.excluded};
        steering->changes++;
        result = sr_slurm_job_change(job->id, &change, err);
    }
    if (result < 0)
        sr_log(LOG_WARNING, "job=%u: %s; it keeps its region until the next reconcile", job->id,
               err->text);
    return 0;
}

int sr_mixed_jobs_steer(const struct sr_config *config, struct sr_error *err)
{
    SR_CLOSURES struct sr_closures closures = {0};
    if (sr_closures_load(config, &closures, err) < 0)
        return -1;
    return sr_slurm_jobs_in(NULL, steer, &(struct steering){config, closures, 0}, err);
}
