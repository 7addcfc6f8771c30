/* Walks dotted paths through cJSON objects, to read values or to add them. */
#include "lib/util/json.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Doubles hold every integer up to here. */
#define LARGEST_INTEGER (INT64_C(1) << 53)

static cJSON *find_member(const cJSON *json, const char *name, size_t length)
{
    if (cJSON_IsArray(json) && isdigit((unsigned char)*name))
        return cJSON_GetArrayItem(json, (int)strtol(name, NULL, 10));
    cJSON *member;
    cJSON_ArrayForEach (member, json)
        if (member->string && strncasecmp(member->string, name, length) == 0 &&
            !member->string[length])
            return member;
    return NULL;
}

const cJSON *sr_json_at(const cJSON *json, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        json = find_member(json, path, length);
        if (!json || !path[length])
            return json;
        path += length + 1;
    }
}

const char *sr_json_text(const cJSON *json, const char *path)
{
    return cJSON_GetStringValue(sr_json_at(json, path));
}

int64_t sr_json_integer(const cJSON *json, const char *path)
{
    const cJSON *item = sr_json_at(json, path);
    const char *text = cJSON_GetStringValue(item);
    double value = text ? strtod(text, NULL) : cJSON_GetNumberValue(item);
    return value >= -LARGEST_INTEGER && value <= LARGEST_INTEGER ? (int64_t)value : 0;
}

bool sr_json_is(const cJSON *json, const char *path, const char *expected)
{
    const char *text = sr_json_text(json, path);
    return text && expected && strcasecmp(text, expected) == 0;
}

bool sr_json_put(cJSON *json, const char *path, cJSON *item)
{
    for (const char *dot; json && (dot = strchr(path, '.')); path = dot + 1) {
        SR_FREE char *name = strndup(path, dot - path);
        cJSON *inner = find_member(json, path, dot - path);
        json = inner ? inner : cJSON_AddObjectToObject(json, name);
    }
    if (cJSON_AddItemToObject(json, path, item))
        return true;
    cJSON_Delete(item);
    return false;
}

bool sr_json_put_text(cJSON *json, const char *path, const char *text)
{
    return text && sr_json_put(json, path, cJSON_CreateString(text));
}

bool sr_json_put_integer(cJSON *json, const char *path, int64_t value)
{
    return sr_json_put(json, path, cJSON_CreateNumber((double)value));
}

bool sr_json_put_text_or_null(cJSON *json, const char *path, const char *text)
{
    return sr_json_put(json, path, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

bool sr_json_put_number_if(cJSON *json, const char *path, bool is_known, double value)
{
    return sr_json_put(json, path, is_known ? cJSON_CreateNumber(value) : cJSON_CreateNull());
}

bool sr_json_put_texts(cJSON *json, const char *path, const struct sr_strv *texts)
{
    const char *const *items = (const char *const *)texts->items;
    return sr_json_put(json, path,
                       items ? cJSON_CreateStringArray(items, (int)texts->count)
                             : cJSON_CreateArray());
}

cJSON *sr_json_put_list_of_one(cJSON *json, const char *path)
{
    cJSON *list = cJSON_CreateArray();
    if (!sr_json_put(json, path, list))
        return NULL;
    cJSON *object = cJSON_CreateObject();
    return cJSON_AddItemToArray(list, object) ? object : NULL;
}
