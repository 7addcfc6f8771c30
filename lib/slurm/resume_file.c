/* Parses the JSON that slurmctld gives its ResumeProgram, and sorts the multi-node jobs by their
 * node count. */
#include "lib/slurm/resume_file.h"

#include "lib/slurm/client.h"
#include "lib/util/json.h"

struct wide_job {
    const char *starting;
    size_t width;
    size_t place;
};

/* Narrowest first: a small job costs a large one little, and the reverse is not so. */
static int compare_jobs(const void *a, const void *b)
{
    const struct wide_job *first = a;
    const struct wide_job *second = b;
    if (first->width != second->width)
        return first->width < second->width ? -1 : 1;
    return (first->place > second->place) - (first->place < second->place);
}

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
    SR_FREE struct wide_job *wide = calloc(cJSON_GetArraySize(jobs) + 1, sizeof(*wide));
    if (!wide)
        return sr_fail_memory(err);
    size_t count = 0;
    const cJSON *job;
    cJSON_ArrayForEach (job, jobs) {
        const char *starting = sr_json_text(job, "nodes_resume") ?: sr_json_text(job, "nodes");
        size_t width = 0;
        if (starting && count_hosts(sr_json_text(job, "nodes_alloc") ?: starting, &width, err) < 0)
            return -1;
        wide[count] = (struct wide_job){starting, width, count};
        count += width > 1;
    }
    qsort(wide, count, sizeof(*wide), compare_jobs);
    for (size_t i = 0; i < count; i++)
        if (sr_slurm_expand_hosts(wide[i].starting, names, err) < 0)
            return -1;
    return 0;
}
