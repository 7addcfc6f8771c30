/* sregion slurm-conf: the part of slurm.conf that follows from sregion.conf. */
#include <getopt.h>
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/offers.h"
#include "lib/config/check.h"
#include "lib/config/nodes.h"
#include "lib/slurm/version.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

static void print_settings(const struct sr_cluster_config *cluster)
{
    puts("# Written by `sregion slurm-conf`. Change sregion.conf and run that again.\n"
         "# Slurm keeps only the last line for a setting: merge any that slurm.conf has too.\n"
         "PluginDir=" SR_SLURM_PLUGINDIR ":" SR_PKGLIBDIR "\n"
         "JobSubmitPlugins=sregion\n"
         "PrologSlurmctld=" SR_PKGLIBEXECDIR "/sregion-ready\n"
         "ResumeProgram=" SR_PKGLIBEXECDIR "/sregion-resume\n"
         "SuspendProgram=" SR_PKGLIBEXECDIR "/sregion-suspend\n"
         "ResumeFailProgram=" SR_PKGLIBEXECDIR "/sregion-suspend\n"
         "ResumeRate=0\n"
         "SuspendRate=0");
    printf("SlurmctldParameters=enable_configless,idle_on_node_suspend,power_save_interval=1%s%s\n",
           SR_SLURM_FORWARDS_ADDRESSES ? "" : ",cloud_reg_addrs",
           SR_SLURM_NEEDS_DNS(cluster->tree_width) ? ",cloud_dns" : "");
    if (!SR_SLURM_FORWARDS_ADDRESSES)
        puts("CommunicationParameters=NoAddrCache");
    if (cluster->tree_width || !SR_SLURM_FORWARDS_ADDRESSES)
        printf("TreeWidth=%" PRId64 "\n", cluster->tree_width ?: SR_MAX_NODES);
    if (SR_SLURM_HIDES_CLOUD_NODES)
        puts("PrivateData=cloud");
}

static int print_nodes(const struct sr_pool *pool, size_t rank, struct sr_strv *hostlists)
{
    const char *region = pool->regions.items[rank];
    if (sr_strv_take(hostlists, sr_pool_hostlist(pool, region)) < 0)
        return -1;
    printf("NodeName=%s State=CLOUD CPUs=%" PRId64 " RealMemory=%" PRId64 " Weight=%zu Features=%s",
           hostlists->items[hostlists->count - 1], pool->cpus, pool->memory / SR_MIB, rank + 1,
           region);
    sr_strv_foreach (feature, &pool->features)
        printf(",%s", feature);
    putchar('\n');
    return 0;
}

/* The power-saving times go on the partition, so that other partitions' nodes never power down. */
static int print_pool(const struct sr_config *config, const struct sr_pool *pool,
                      struct sr_strv *all_hostlists)
{
    SR_STRV struct sr_strv hostlists = {0};
    printf("\n# %s: %s\n", pool->section.name,
           sr_regional_value(&pool->size, pool->regions.items[0]));
    for (size_t rank = 0; rank < pool->regions.count; rank++)
        if (print_nodes(pool, rank, &hostlists) < 0)
            return -1;
    SR_FREE char *nodes = sr_strv_join(&hostlists, ",");
    if (!nodes)
        return -1;
    printf("PartitionName=%s Nodes=%s Default=%s SuspendTime=%" PRId64 " ResumeTimeout=%" PRId64
           " SuspendTimeout=%" PRId64 "\n",
           pool->section.name, nodes, pool->is_default ? "YES" : "NO", pool->idle_time,
           config->cluster.resume_timeout, config->cluster.suspend_timeout);
    return sr_strv_add(all_hostlists, nodes);
}

/* Slurm keeps so many of each list from idling out; sregion reconcile starts them. */
static int print_warm_nodes(const struct sr_config *config, const struct sr_strv *hostlists)
{
    SR_FREE char *kept = NULL;
    for (size_t i = 0; i < config->pool_count; i++)
        if (config->pools[i].min_nodes &&
            sr_append(&kept, "%s%s:%" PRId64, kept ? "," : "", hostlists->items[i],
                      config->pools[i].min_nodes) < 0)
            return -1;
    if (kept)
        printf("\n# min_nodes\nSuspendExcNodes=%s\n", kept);
    return 0;
}

static int print_slurm_conf(const struct sr_config *config)
{
    SR_STRV struct sr_strv hostlists = {0};
    print_settings(&config->cluster);
    for (size_t i = 0; i < config->pool_count; i++)
        if (print_pool(config, &config->pools[i], &hostlists) < 0)
            return -1;
    SR_FREE char *nodes = sr_strv_join(&hostlists, ",");
    if (!nodes || print_warm_nodes(config, &hostlists) < 0)
        return -1;
    printf("\n# A job here keeps a VM whose output has not got home; see `sregion held`.\n"
           "PartitionName=" SR_HELD_PARTITION " Nodes=%s Default=NO Hidden=YES RootOnly=YES"
           " DisableRootJobs=NO MaxTime=UNLIMITED PriorityTier=65533 PreemptMode=OFF\n",
           nodes);
    return 0;
}

int sr_command_slurm_conf(int argc, char **argv, struct sr_error *err)
{
    static const struct option options[] = {
        {"plugstack", no_argument, NULL, 'p'}, {"offline", no_argument, NULL, 'o'}, {0}};
    bool plugstack = false;
    bool offline = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'p')
            plugstack = true;
        else if (option == 'o')
            offline = true;
        else
            return SR_BAD_USAGE;
    }
    if (optind < argc)
        return SR_BAD_USAGE;
    if (plugstack) {
        /* Slurm ignores the failures of an optional plugin, and the job would look successful. */
        puts("required " SR_PKGLIBDIR "/spank_sregion.so");
        return 0;
    }
    SR_CONFIG struct sr_config *config = sr_config_load_default(err);
    if (!config || sr_check_mounts_are_usable(&(struct sr_checker){config, err}) < 0 ||
        sr_check_offers(config, offline, err) < 0)
        return -1;
    return print_slurm_conf(config) < 0 ? sr_fail_memory(err) : 0;
}
