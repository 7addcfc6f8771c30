/* Keeps each memo as a JSON file under /run. Arrays share a few files, so none is ever removed. */
#include "node/step/array_memo.h"

#include "lib/job/step_call.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/json.h"
#include "lib/util/text.h"
#include "node/workdir/mode.h"

enum { FILE_COUNT = 16, LIFETIME_MS = 5000, MEMO_LIMIT = 1 << 20 };

static char *path_of(const struct sr_array_task *task)
{
    return sr_format(SR_NODE_RUN_DIR "/array-%u.json", task->array_id % FILE_COUNT);
}

static char *key_of(const struct sr_array_task *task)
{
    return sr_format("%u %u %u %s", task->array_id, task->uid, task->gid, task->partition);
}

void sr_array_memo_keep(const struct sr_array_task *task, const struct sr_job *job,
                        const struct sr_run *run)
{
    struct sr_error ignored;
    if (!task->array_id || run->mounts || !run->destination || sr_run_has_tree(run))
        return;
    SR_FREE char *key = key_of(task);
    SR_JSON cJSON *json = cJSON_CreateObject();
    bool is_whole = key && sr_json_put_text(json, "key", key) &&
                    sr_json_put_integer(json, "until_ms", sr_now_ms() + LIFETIME_MS) &&
                    sr_json_put_text(json, "work_dir", job->work_dir) &&
                    sr_json_put_text(json, "account", job->account) &&
                    sr_json_put_text(json, "admin_comment", job->admin_comment);
    SR_FREE char *text = is_whole ? cJSON_PrintUnformatted(json) : NULL;
    SR_FREE char *path = path_of(task);
    if (text && path)
        sr_file_replace(path, text, strlen(text), 0600, &ignored);
}

static bool copy_text(const cJSON *json, const char *name, char **field)
{
    const char *text = sr_json_text(json, name);
    return text && (*field = strdup(text));
}

bool sr_array_memo_recall(const struct sr_array_task *task, struct sr_job *job)
{
    struct sr_error ignored;
    SR_FREE char *path = task->array_id ? path_of(task) : NULL;
    SR_FREE char *text = path ? sr_file_read(path, MEMO_LIMIT, NULL, &ignored) : NULL;
    SR_FREE char *key = text ? key_of(task) : NULL;
    SR_JSON cJSON *json = cJSON_Parse(text);
    if (!sr_equal(key, sr_json_text(json, "key")) ||
        sr_now_ms() > sr_json_integer(json, "until_ms"))
        return false;
    *job = (struct sr_job){
        .id = task->job_id, .uid = task->uid, .gid = task->gid, .is_batch = true, .node_count = 1};
    if (copy_text(json, "work_dir", &job->work_dir) && copy_text(json, "account", &job->account) &&
        copy_text(json, "admin_comment", &job->admin_comment))
        return true;
    sr_job_clear(job);
    return false;
}
