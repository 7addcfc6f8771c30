/* Wraps a value as {"format": 1, "value": ...}, and replaces its file atomically. */
#include "lib/state/durable.h"

#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

enum {
    FORMAT = 1,
    MAX_FILE_BYTES = 1 << 20,
};

cJSON *sr_durable_load(const char *directory, const char *name)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format("%s/%s", directory, name);
    SR_FREE char *text = path ? sr_file_read(path, MAX_FILE_BYTES, NULL, &ignored) : NULL;
    SR_JSON cJSON *file = cJSON_Parse(text);
    if (sr_json_integer(file, "format") == FORMAT)
        return cJSON_DetachItemFromObject(file, "value");
    if (text)
        sr_log(LOG_WARNING, "ignoring \"%s\": it is %s", path,
               file ? "of another release's format" : "cut short or damaged");
    return NULL;
}

int sr_durable_store(const char *directory, const char *name, const cJSON *value,
                     struct sr_error *err)
{
    SR_JSON cJSON *file = cJSON_CreateObject();
    if (!sr_json_put_integer(file, "format", FORMAT) ||
        !cJSON_AddItemReferenceToObject(file, "value", (cJSON *)value))
        return sr_fail_memory(err);
    SR_FREE char *path = sr_format("%s/%s", directory, name);
    SR_FREE char *text = cJSON_PrintUnformatted(file);
    if (!path || !text)
        return sr_fail_memory(err);
    return sr_file_replace(path, text, strlen(text), 0600, err);
}
