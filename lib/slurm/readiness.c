/* Asks slurmctld whether a starting job's nodes are up, or whether the job has ended or been
 * requeued. */
#include "lib/slurm/readiness.h"

#include "lib/slurm/node.h"
#include "lib/slurm/version.h"
#include "lib/util/cleanup.h"

static bool says_it_left(int flags)
{
    return flags == READY_JOB_FATAL || (flags != READY_JOB_ERROR && !(flags & READY_JOB_STATE));
}

static bool is_awaited(const struct sr_slurm_node *node)
{
    return node->phase != SR_PHASE_UP && node->phase != SR_PHASE_UNKNOWN;
}

/* The whole list is read only when the node that we waited for has come up. */
static int ask_nodes(const struct sr_strv *names, size_t *laggard, enum sr_job_readiness *readiness,
                     struct sr_error *err)
{
    struct sr_slurm_node last;
    *readiness = SR_JOB_WAITS;
    if (sr_slurm_node_load(names->items[*laggard], &last, err) < 0)
        return -1;
    if (is_awaited(&last))
        return 0;
    SR_FREE struct sr_slurm_node *nodes = calloc(names->count, sizeof(*nodes));
    if (!nodes)
        return sr_fail_memory(err);
    if (sr_slurm_nodes_load(names, nodes, err) < 0)
        return -1;
    /* From the end, since nodes tend to come up in order. */
    for (size_t i = names->count; i-- > 0;) {
        if (is_awaited(&nodes[i])) {
            *laggard = i;
            return 0;
        }
    }
    *readiness = SR_JOB_NODES_ARE_UP;
    return 0;
}

int sr_slurm_job_readiness(uint32_t id, const struct sr_strv *nodes, size_t *laggard,
                           enum sr_job_readiness *readiness, struct sr_error *err)
{
    int flags = slurm_job_node_ready(SR_JOB(id));
    /* From 22.05.9 on, that is the answer for as long as PrologSlurmctld runs. */
    if (flags == READY_JOB_ERROR)
        return ask_nodes(nodes, laggard, readiness, err);
    if (says_it_left(flags))
        *readiness = SR_JOB_HAS_LEFT;
    else
        *readiness = flags & READY_NODE_STATE ? SR_JOB_NODES_ARE_UP : SR_JOB_WAITS;
    return 0;
}

bool sr_slurm_job_has_left(uint32_t id)
{
    return says_it_left(slurm_job_node_ready(SR_JOB(id)));
}
