/* Reads a step's role, directories, groups and options from slurmstepd, through the SPANK API. */
#include "plugin/spank/facts.h"

#include <limits.h>

#include "lib/job/step.h"
#include "lib/job/submit_host.h"
#include "lib/slurm/daemon.h"
#include "lib/slurm/version.h"
#include "lib/util/text.h"
#include "plugin/spank/options.h"

static bool has_variable(spank_t spank, const char *name)
{
    char value[8];
    return spank_getenv(spank, name, value, sizeof(value)) == ESPANK_SUCCESS;
}

/* Anybody can set the variable, and it must not get a command of theirs past the job's set-up. */
static bool is_collecting(spank_t spank)
{
    int count = 0;
    char **words = NULL;
    spank_get_item(spank, S_JOB_ARGV, &count, &words);
    return has_variable(spank, SR_COLLECT_VARIABLE) && count == 1 &&
           sr_equal(words[0], SR_COLLECT_PROGRAM);
}

const char *sr_step_role(spank_t spank)
{
    uint32_t step_id = 0;
    spank_get_item(spank, S_JOB_STEPID, &step_id);
    if (step_id == SLURM_BATCH_SCRIPT)
        return SR_ROLE_BATCH;
    if (step_id == SLURM_EXTERN_CONT)
        return NULL;
    if (is_collecting(spank))
        return SR_ROLE_COLLECT;
    return step_id == 0 && has_variable(spank, SR_SOLE_VARIABLE) ? SR_ROLE_SOLE : SR_ROLE_STEP;
}

bool sr_is_misdirected_script(spank_t spank)
{
    char nodes[PATH_MAX];
    const char *self = getenv("SLURMD_NODENAME");
    if (!self || !sr_equal(sr_step_role(spank), SR_ROLE_BATCH) ||
        spank_getenv(spank, "SLURM_JOB_NODELIST", nodes, sizeof(nodes)) != ESPANK_SUCCESS)
        return false;
    sr_hostlist hosts = slurm_hostlist_create(nodes);
    if (!hosts)
        return false;
    bool is_absent = slurm_hostlist_find(hosts, self) < 0;
    slurm_hostlist_destroy(hosts);
    return is_absent;
}

static int add_groups(spank_t spank, struct sr_strv *arguments)
{
    gid_t *groups = NULL;
    int count = 0;
    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
    for (int i = 0; i < count; i++)
        if (sr_strv_take(arguments, sr_format("group=%u", groups[i])) < 0)
            return -1;
    return 0;
}

static bool appends_to_output(spank_t spank)
{
    char mode[8];
    if (spank_getenv(spank, "SLURM_OPEN_MODE", mode, sizeof(mode)) == ESPANK_SUCCESS)
        return *mode == 'a';
    return slurm_conf.job_file_append;
}

static int add_variable(spank_t spank, const char *name, const char *variable,
                        struct sr_strv *arguments)
{
    char value[PATH_MAX];
    if (spank_getenv(spank, variable, value, sizeof(value)) != ESPANK_SUCCESS)
        *value = '\0';
    return sr_strv_take(arguments, sr_format("%s=%s", name, value));
}

/* Whether the task has been requeued, slurmstepd does not tell until it starts the script. */
static int add_array_task(spank_t spank, struct sr_strv *arguments)
{
    uint32_t array_id = 0;
    uid_t uid;
    gid_t gid;
    char nodes[8], partition[256];
    if (!sr_equal(sr_step_role(spank), SR_ROLE_BATCH) ||
        spank_get_item(spank, S_JOB_ARRAY_ID, &array_id) != ESPANK_SUCCESS || array_id == 0 ||
        array_id == NO_VAL || spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_GID, &gid) != ESPANK_SUCCESS ||
        spank_getenv(spank, "SLURM_JOB_NUM_NODES", nodes, sizeof(nodes)) != ESPANK_SUCCESS ||
        !sr_equal(nodes, "1") ||
        spank_getenv(spank, "SLURM_JOB_PARTITION", partition, sizeof(partition)) != ESPANK_SUCCESS)
        return 0;
    if (sr_strv_take(arguments, sr_format("array=%u", array_id)) < 0 ||
        sr_strv_take(arguments, sr_format("uid=%u", uid)) < 0 ||
        sr_strv_take(arguments, sr_format("gid=%u", gid)) < 0)
        return -1;
    return sr_strv_take(arguments, sr_format("partition=%s", partition));
}

int sr_add_step_facts(spank_t spank, struct sr_strv *arguments)
{
    if (add_array_task(spank, arguments) < 0 ||
        add_variable(spank, "submit_dir", "SLURM_SUBMIT_DIR", arguments) < 0 ||
        add_variable(spank, "step_dir", SR_STEP_DIR_VARIABLE, arguments) < 0 ||
        add_variable(spank, "submit_host", SR_SUBMIT_HOST_VARIABLE, arguments) < 0 ||
        sr_strv_take(arguments, sr_format("append=%d", appends_to_output(spank))) < 0 ||
        sr_strv_take(arguments, sr_format("stepd=%d", getpid())) < 0)
        return -1;
    return add_groups(spank, arguments) < 0 ? -1 : sr_add_option_arguments(spank, arguments);
}
