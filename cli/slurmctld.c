#include "cli/slurmctld.h"

#include <sys/stat.h>

#include "cli/slurm_lines.h"
#include "lib/config/nodes.h"
#include "lib/slurm/client.h"
#include "lib/slurm/conf_file.h"
#include "lib/slurm/node.h"
#include "lib/util/text.h"

static int name_nodes(const struct sr_config *config, struct sr_strv *names, struct sr_error *err)
{
    for (size_t i = 0; i < config->pool_count; i++)
        sr_strv_foreach (region, &config->pools[i].regions) {
            SR_FREE char *hostlist = sr_pool_hostlist(&config->pools[i], region);
            if ((hostlist ? sr_slurm_expand_hosts(hostlist, names, err) : sr_fail_memory(err)) < 0)
                return -1;
        }
    return 0;
}

static int require_nodes(const struct sr_config *config, struct sr_error *err)
{
    SR_STRV struct sr_strv names = {0};
    if (name_nodes(config, &names, err) < 0)
        return -1;
    SR_FREE struct sr_slurm_node *nodes = calloc(names.count + 1, sizeof(*nodes));
    if ((nodes ? sr_slurm_nodes_load(&names, nodes, err) : sr_fail_memory(err)) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (nodes[i].phase == SR_PHASE_UNKNOWN)
            return sr_fail(err, "it has no node %s", names.items[i]);
    return 0;
}

static int require_restart(time_t started, struct sr_error *err)
{
    struct stat status;
    SR_FREE char *path = sr_slurm_conf_beside(SR_SLURM_FRAGMENT);
    if (path && stat(path, &status) == 0 && status.st_mtime > started)
        return sr_fail(err, SR_SLURM_FRAGMENT " has changed since it started");
    return 0;
}

int sr_slurmctld_require_current(const struct sr_config *config,
                                 const struct sr_controller *controller, struct sr_error *err)
{
    return require_nodes(config, err) < 0 ? -1 : require_restart(controller->started, err);
}

int sr_slurmctld_require_ready(const struct sr_config *config, struct sr_error *err)
{
    struct sr_controller controller;
    sr_slurm_start();
    if (sr_slurm_controller_load(&controller, err) < 0)
        return sr_fail(err, "it does not answer");
    free(controller.servers);
    return sr_slurmctld_require_current(config, &controller, err);
}
