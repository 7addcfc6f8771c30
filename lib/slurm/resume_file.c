#include "lib/slurm/resume_file.h"

#include "lib/slurm/client.h"
#include "lib/util/json.h"

static int count_hosts(const char *hostlist, size_t *count, struct sr_error *err)
{
    SR_STRV struct sr_strv names = {0};
    if (sr_slurm_expand_hosts(hostlist, &names, err) < 0)
        return -1;
    *count = names.count;
    return 0;
}

/* Slurm 22.05 names only the nodes to start, as "nodes". A job with one of those and others that
 * are up looks narrow there; that costs it only its place in the queue for records. */
int sr_resume_file_wide_nodes(const char *text, struct sr_strv *names, struct sr_error *err)
{
    SR_JSON cJSON *file = cJSON_Parse(text);
    const cJSON *jobs = sr_json_at(file, "jobs");
    if (!cJSON_IsArray(jobs))
        return sr_fail(err, "it holds no list of jobs");
    const cJSON *job;
    cJSON_ArrayForEach (job, jobs) {
        const char *starting = sr_json_text(job, "nodes_resume") ?: sr_json_text(job, "nodes");
        size_t width = 0;
        if (starting && count_hosts(sr_json_text(job, "nodes_alloc") ?: starting, &width, err) < 0)
            return -1;
        if (width > 1 && sr_slurm_expand_hosts(starting, names, err) < 0)
            return -1;
    }
    return 0;
}
