/* Submits, lists and ends the jobs that stand for held output. Each carries its record as JSON
 * in its AdminComment. */
#include "lib/slurm/held.h"

#include <sys/param.h>
#include <time.h>

#include "lib/config/nodes.h"
#include "lib/job/notes.h"
#include "lib/slurm/client.h"
#include "lib/slurm/job.h"
#include "lib/slurm/unsent.h"
#include "lib/slurm/version.h"
#include "lib/util/json.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"

#define UNCONFIRMED "Slurm gave the node up before it had confirmed that the output is at home"

/* Slurm limits a comment to 1024 bytes. */
enum { FORMAT = 1, MEMORY_MIB = 256, DIRECTORY_LIMIT = 400, STAYS_LIMIT = 240, REASON_LIMIT = 900 };

const char *const sr_held_state_names[] = {"retrying", "unconfirmed", "overdue", "deallocated"};

enum sr_held_state sr_held_state(const struct sr_held_output *held, time_t now)
{
    if (held->is_mark)
        return SR_HELD_UNCONFIRMED;
    if (held->is_deallocated)
        return SR_HELD_DEALLOCATED;
    return now < held->until ? SR_HELD_RETRYING : SR_HELD_OVERDUE;
}

/* The limit is on the text as JSON has it. */
static bool put_cut_text(cJSON *json, const char *key, const char *text, size_t limit)
{
    SR_FREE char *printable = sr_printable(text);
    size_t length = 0;
    for (size_t used = 0; printable && printable[length] && used < limit; length++)
        used += strchr("\\\"", printable[length]) ? 2 : 1;
    if (printable)
        printable[length] = '\0';
    return sr_json_put_text(json, key, printable);
}

static char *describe(const struct sr_held_output *held)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (json && sr_json_put_integer(json, "format", FORMAT) &&
        sr_json_put_integer(json, "job", held->job_id) &&
        sr_json_put_integer(json, "uid", held->uid) && sr_json_put_text(json, "node", held->node) &&
        sr_json_put_text(json, "run", held->run) &&
        put_cut_text(json, "directory", held->directory, DIRECTORY_LIMIT) &&
        cJSON_AddBoolToObject(json, "stand_in", held->is_placeholder) &&
        sr_json_put_integer(json, "until", held->until) &&
        (!held->is_saved || cJSON_AddTrueToObject(json, "saved")) &&
        (!held->is_deallocated || cJSON_AddTrueToObject(json, "deallocated")) &&
        (!held->stays || put_cut_text(json, "stays", held->stays, STAYS_LIMIT)))
        return cJSON_PrintUnformatted(json);
    return NULL;
}

/* One CPU, which the job that is ending leaves free, and the partition's tier gets it first. */
int sr_slurm_held_submit(struct sr_held_output *held, const char *script, struct sr_error *err)
{
    static char *environment[] = {SR_SYSTEM_PATH, NULL};
    submit_response_msg_t *response = NULL;
    job_desc_msg_t job;
    SR_FREE char *name =
        sr_format("%s%u", held->is_placeholder ? SR_PLACEHOLDER_JOB_PREFIX : "held-", held->job_id);
    SR_FREE char *description = describe(held);
    SR_FREE char *printable = sr_printable(held->reason);
    SR_FREE char *reason = printable ? strndup(printable, REASON_LIMIT) : NULL;
    if (!name || !description || !reason)
        return sr_fail_memory(err);
    slurm_init_job_desc_msg(&job);
    job.name = name;
    job.comment = reason;
    job.admin_comment = description;
    job.partition = SR_HELD_PARTITION;
    job.req_nodes = (char *)held->node;
    job.script = (char *)script;
    job.environment = environment;
    job.env_size = 1;
    job.work_dir = "/";
    job.std_out = "/dev/null";
    job.user_id = 0;
    job.group_id = 0;
    job.min_nodes = job.max_nodes = job.num_tasks = 1;
    job.pn_min_memory = MEMORY_MIB;
    job.requeue = 0;
    job.priority = held->is_placeholder ? 0 : NO_VAL;
    job.time_limit = (MAX(held->until - time(NULL), 0) + SR_HOLD_GRACE_SECONDS) / 60;
    if (slurm_submit_batch_job(&job, &response) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot submit a job to partition " SR_HELD_PARTITION);
    held->hold_job_id = SR_JOB_ID_OF(response);
    slurm_free_submit_response_response_msg(response);
    return 0;
}

int sr_slurm_held_update(const struct sr_held_output *held, struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    if (sr_slurm_job_load(held->hold_job_id, &job, err) < 0)
        return -1;
    SR_FREE char *record = describe(held);
    SR_FREE char *notes = record ? sr_notes_with_hold_record(job.admin_comment, record) : NULL;
    if (!notes)
        return sr_fail_memory(err);
    return sr_slurm_job_change(job.id, &(struct sr_job_change){.admin_comment = notes}, err);
}

struct listing {
    sr_held_visitor *visit;
    void *context;
};

static int visit_hold_job(const struct sr_job *job, void *context, struct sr_error *err)
{
    const struct listing *listing = context;
    SR_FREE char *record = sr_notes_hold_record(job->admin_comment);
    if (!record)
        return sr_fail_memory(err);
    SR_JSON cJSON *json = cJSON_Parse(record);
    const struct sr_held_output held = {
        .job_id = sr_json_integer(json, "job"),
        .run = sr_json_text(json, "run"),
        .uid = sr_json_integer(json, "uid"),
        .node = sr_json_text(json, "node"),
        .directory = sr_json_text(json, "directory"),
        .reason = job->comment,
        .until = sr_json_integer(json, "until"),
        .is_placeholder = cJSON_IsTrue(sr_json_at(json, "stand_in")),
        .is_saved = cJSON_IsTrue(sr_json_at(json, "saved")),
        .is_deallocated = cJSON_IsTrue(sr_json_at(json, "deallocated")),
        .stays = sr_json_text(json, "stays"),
        .submitted = job->submit_time,
        .hold_job_id = job->id,
        .is_keep_alive_running = job->is_running,
    };
    if (!(job->is_running || job->is_pending) || !held.node || !held.run || !held.directory)
        return 0;
    return listing->visit(&held, listing->context, err);
}

int sr_slurm_held_visit(uint32_t hold_job_id, sr_held_visitor *visit, void *context,
                        struct sr_error *err)
{
    SR_JOB_INFO struct sr_job job = {0};
    if (sr_slurm_job_load(hold_job_id, &job, err) < 0)
        return -1;
    return visit_hold_job(&job, &(struct listing){visit, context}, err);
}

int sr_slurm_held_list_jobs(sr_held_visitor *visit, void *context, struct sr_error *err)
{
    return sr_slurm_jobs_in(SR_HELD_PARTITION, visit_hold_job, &(struct listing){visit, context},
                            err);
}

/* The marks are read first, since a node drops one only after it has submitted the placeholder job.
 */
static int list(bool has_all_marks, sr_held_visitor *visit, void *context, struct sr_error *err)
{
    SR_CLEANUP(sr_unsent_list_clear) struct sr_unsent_list marks = {0};
    if (sr_slurm_unsent_load(&marks, err) < 0 || sr_slurm_held_list_jobs(visit, context, err) < 0)
        return -1;
    for (size_t i = 0; i < marks.count; i++) {
        const struct sr_unsent *mark = &marks.items[i];
        const struct sr_held_output held = {.job_id = mark->job_id,
                                            .uid = mark->uid,
                                            .node = mark->node,
                                            .directory = "",
                                            .reason = UNCONFIRMED,
                                            .is_mark = true};
        if ((has_all_marks || !mark->is_in_service) && visit(&held, context, err) < 0)
            return -1;
    }
    return 0;
}

int sr_slurm_held_list(sr_held_visitor *visit, void *context, struct sr_error *err)
{
    return list(false, visit, context, err);
}

int sr_slurm_held_list_all(sr_held_visitor *visit, void *context, struct sr_error *err)
{
    return list(true, visit, context, err);
}

struct distinct {
    sr_held_visitor *visit;
    void *context;
    struct sr_strv seen;
};

/* A mark names no run, so any output of its job on that node stands for it. */
static int visit_if_new(const struct sr_held_output *held, void *context, struct sr_error *err)
{
    struct distinct *distinct = context;
    SR_FREE char *job = sr_format("%s %u ", held->node, held->job_id);
    SR_FREE char *run = job ? sr_format("%s%s", job, held->run ?: "") : NULL;
    if (run && sr_strv_has(&distinct->seen, run))
        return 0;
    if (!run || sr_strv_add(&distinct->seen, run) < 0 || sr_strv_add(&distinct->seen, job) < 0)
        return sr_fail_memory(err);
    return distinct->visit(held, distinct->context, err);
}

int sr_slurm_held_list_outputs(sr_held_visitor *visit, void *context, struct sr_error *err)
{
    struct distinct distinct = {.visit = visit, .context = context};
    int result = sr_slurm_held_list(visit_if_new, &distinct, err);
    sr_strv_clear(&distinct.seen);
    return result;
}

int sr_slurm_held_forget(const struct sr_held_output *held, struct sr_error *err)
{
    return held->is_mark ? sr_slurm_unsent_drop(held->node, held->job_id, err)
                         : sr_slurm_job_cancel(held->hold_job_id, err);
}

int sr_slurm_held_release(const struct sr_held_output *held, struct sr_error *err)
{
    if (!held->is_keep_alive_running)
        return sr_slurm_held_forget(held, err);
    if (slurm_kill_job(SR_JOB(held->hold_job_id), SR_RELEASE_SIGNAL, KILL_JOB_BATCH) !=
            SLURM_SUCCESS &&
        errno != ESLURM_ALREADY_DONE)
        return sr_slurm_fail(err, "cannot release the output of job %u", held->job_id);
    return 0;
}
