/* Compares slurmctld's jobs with the last sample, and moves the runs that have ended to the
 * usage ledger. */
#include "lib/cost/job_runs.h"

#include <sys/param.h>

#include "lib/config/nodes.h"
#include "lib/cost/cost_ledger.h"
#include "lib/util/file.h"
#include "lib/util/grow.h"
#include "lib/util/text.h"

#define SAMPLE "sample.jsonl"
#define CHECK_TIMER "see that this is the controller, and that sregion-reconcile.timer is on"

enum { STALE_MINUTES = 15 }; /* longer than one reconcile may take */

void sr_job_sample_clear(struct sr_job_sample *sample)
{
    struct sr_job_runs *runs = &sample->runs;
    for (size_t i = 0; i < runs->count; i++) {
        free(runs->items[i].account);
        free(runs->items[i].nodes);
    }
    free(SR_TAKE(runs->items));
    runs->count = 0;
}

static char *to_line(const struct sr_job_run *run)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    bool ok = sr_json_put_integer(json, "job", run->job) &&
              sr_json_put_integer(json, "uid", run->uid) &&
              sr_json_put_text(json, "account", run->account) &&
              sr_json_put_text(json, "nodes", run->nodes) &&
              cJSON_AddNumberToObject(json, "cpus", run->cpus) &&
              sr_json_put_integer(json, "start", run->start) &&
              sr_json_put_integer(json, "end", run->end);
    return ok ? sr_cost_ledger_line(SR_TAKE(json)) : NULL;
}

/* It points into the record. */
static struct sr_job_run from_json(const cJSON *json)
{
    double cpus = cJSON_GetNumberValue(sr_json_at(json, "cpus"));
    return (struct sr_job_run){.job = sr_json_integer(json, "job"),
                               .uid = sr_json_integer(json, "uid"),
                               .account = (char *)(sr_json_text(json, "account") ?: ""),
                               .nodes = (char *)(sr_json_text(json, "nodes") ?: ""),
                               .cpus = cpus >= 1 && cpus <= UINT16_MAX ? cpus : 1,
                               .start = sr_json_integer(json, "start"),
                               .end = sr_json_integer(json, "end")};
}

/* Into a place that holds a run, or zeroes. */
static int copy_run(struct sr_job_run *copy, const struct sr_job_run *run)
{
    if (!copy)
        return -1;
    free(copy->account);
    free(copy->nodes);
    *copy = *run;
    copy->account = strdup(run->account);
    copy->nodes = strdup(run->nodes);
    return copy->account && copy->nodes ? 0 : -1;
}

static int recall(const cJSON *json, void *context)
{
    struct sr_job_sample *sample = context;
    const struct sr_job_run run = from_json(json);
    if (run.job)
        return copy_run(SR_GROW(&sample->runs), &run);
    sample->previous = MIN(sr_json_integer(json, "time"), sample->now);
    return 0;
}

static int compare_jobs(const void *a, const void *b)
{
    uint32_t left = ((const struct sr_job_run *)a)->job;
    uint32_t right = ((const struct sr_job_run *)b)->job;
    return (left > right) - (left < right);
}

int sr_job_sample_load(struct sr_job_sample *sample, struct sr_error *err)
{
    struct sr_cost_ledger_reader reader = {recall, sample, 0};
    if (sr_cost_ledger_read_file(sample->config, SAMPLE, &reader, err) < 0)
        return -1;
    sample->known = sample->runs.count;
    if (sample->known)
        qsort(sample->runs.items, sample->known, sizeof(struct sr_job_run), compare_jobs);
    return 0;
}

int sr_job_sample_check_age(const struct sr_job_sample *sample, struct sr_error *err)
{
    long long minutes = (sample->now - sample->previous) / 60;
    if (!sample->previous)
        return sr_fail(err, "reconcile has yet to record prices and usage here; " CHECK_TIMER);
    if (minutes >= STALE_MINUTES)
        return sr_fail(err, "reconcile has recorded no usage for %lld minutes; " CHECK_TIMER,
                       minutes);
    return 0;
}

/* An admin's own partitions may have our nodes too. A keep-alive job does no work: its VM is idle.
 */
static bool may_use_our_nodes(const struct sr_config *config, const struct sr_job *job)
{
    for (size_t i = 0; i < config->pool_count; i++)
        if (strstr(job->nodes, config->pools[i].section.name))
            return !sr_equal(job->partition, SR_HELD_PARTITION);
    return false;
}

static struct sr_job_run *find_known(const struct sr_job_sample *sample, uint32_t job)
{
    const struct sr_job_run key = {.job = job};
    return sample->known
               ? bsearch(&key, sample->runs.items, sample->known, sizeof(key), compare_jobs)
               : NULL;
}

/* Slurm sets the start anew once the nodes have booted, and the submit time at a requeue. While a
 * job completes, it lists only the nodes that have yet to finish. */
int sr_job_sample_note(const struct sr_job *job, void *context, struct sr_error *err)
{
    struct sr_job_sample *sample = context;
    struct sr_job_run *known = find_known(sample, job->id);
    if (known && (job->is_pending || known->start != job->start_time)) {
        known->end = MAX(known->end, MIN(job->submit_time, sample->now));
        known = NULL;
    }
    time_t end = job->is_running ? sample->now : MIN(job->end_time, sample->now);
    bool is_open = job->is_running || job->is_completing || end == sample->now;
    if (known && job->is_completing) {
        known->end = end;
        known->is_open = true;
        return 0;
    }
    if (job->is_pending || job->is_configuring || (!known && end < sample->previous) ||
        !may_use_our_nodes(sample->config, job))
        return 0;
    const struct sr_job_run run = {.job = job->id,
                                   .uid = job->uid,
                                   .account = job->account,
                                   .nodes = job->nodes,
                                   .cpus = MAX(1, (double)job->cpu_count / MAX(1, job->node_count)),
                                   .start = job->start_time,
                                   .end = end,
                                   .is_open = is_open};
    return copy_run(known ?: SR_GROW(&sample->runs), &run) < 0 ? sr_fail_memory(err) : 0;
}

static char *open_lines(const struct sr_job_sample *sample)
{
    SR_JSON cJSON *head = cJSON_CreateObject();
    SR_STRV struct sr_strv lines = {0};
    if (!sr_json_put_integer(head, "time", sample->now) ||
        sr_strv_take(&lines, sr_cost_ledger_line(SR_TAKE(head))) < 0)
        return NULL;
    for (size_t i = 0; i < sample->runs.count; i++)
        if (sample->runs.items[i].is_open &&
            sr_strv_take(&lines, to_line(&sample->runs.items[i])) < 0)
            return NULL;
    return sr_strv_join(&lines, "");
}

/* After a failure the next sample begins where this one did. */
int sr_job_sample_store(const struct sr_job_sample *sample, struct sr_error *err)
{
    for (size_t i = 0; i < sample->runs.count; i++) {
        const struct sr_job_run *run = &sample->runs.items[i];
        if (run->is_open || run->end <= run->start)
            continue;
        SR_FREE char *line = to_line(run);
        if (sr_cost_ledger_add(sample->config, SR_COST_LEDGER_JOBS, line, run->start, run->end,
                               err) < 0)
            return -1;
    }
    SR_FREE char *directory = sr_cost_ledger_path(sample->config, "");
    SR_FREE char *path = sr_cost_ledger_path(sample->config, SAMPLE);
    SR_FREE char *text = open_lines(sample);
    if (!directory || !path || !text)
        return sr_fail_memory(err);
    return sr_make_directories(directory, 0755, err) < 0
               ? -1
               : sr_file_replace(path, text, strlen(text), 0600, err);
}

struct visitor {
    int (*visit)(const struct sr_job_run *run, void *context);
    void *context;
};

static int pass_on(const cJSON *json, void *context)
{
    const struct visitor *visitor = context;
    const struct sr_job_run run = from_json(json);
    return visitor->visit(&run, visitor->context);
}

int sr_job_runs_read(const struct sr_config *config, time_t month,
                     int (*visit)(const struct sr_job_run *run, void *context), void *context,
                     struct sr_error *err)
{
    struct sr_cost_ledger_reader reader = {pass_on, &(struct visitor){visit, context}, 0};
    return sr_cost_ledger_read(config, SR_COST_LEDGER_JOBS, month, &reader, err);
}
