/* Keeps a draft config as JSON, with an object for each section. Each value is checked as it is
 * set. */
#include "cli/init/draft.h"

#include <ctype.h>

#include "lib/config/parse.h"
#include "lib/util/text.h"

static int check_one_line(const char *text, struct sr_error *err)
{
    for (const char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c))
            return sr_fail(err, "it has a line break or another control character");
    return 0;
}

cJSON *sr_draft_section(cJSON *draft, const char *header, struct sr_error *err)
{
    SR_FREE char *name = check_one_line(header, err) < 0 ? NULL : sr_config_header(header, err);
    if (!name)
        return NULL;
    cJSON *section = cJSON_GetObjectItem(draft, name);
    if (!section && cJSON_GetArraySize(draft) >= SR_MAX_SECTIONS)
        sr_error_set(err, "a config can have %d sections at most", SR_MAX_SECTIONS);
    else if (!section && !(section = cJSON_AddObjectToObject(draft, name)))
        sr_error_set(err, "out of memory");
    return section;
}

static bool put(cJSON *section, const char *key, const char *text)
{
    if (sr_equal(key, "max_cores") || sr_equal(key, "max_nodes")) {
        cJSON_DeleteItemFromObject(section, "max_cores");
        cJSON_DeleteItemFromObject(section, "max_nodes");
    }
    cJSON_DeleteItemFromObject(section, key);
    return cJSON_AddStringToObject(section, key, text) != NULL;
}

/* In quotes where the file's syntax would take a part of it for something else. */
static char *as_written(const char *value, struct sr_error *err)
{
    bool is_plain = !*value || (!strchr("\"';# ", *value) && !strpbrk(value, ";#") &&
                                !strstr(value, " /") && value[strlen(value) - 1] != ' ');
    const char *quote = is_plain ? "" : strchr(value, '"') ? "'" : "\"";
    if (!is_plain && strstr(value, quote)) {
        sr_error_set(err, "it needs quotes around it, and has both kinds");
        return NULL;
    }
    char *text = sr_format("%s%s%s", quote, value, quote);
    if (!text)
        sr_error_set(err, "out of memory");
    return text;
}

int sr_draft_set(cJSON *draft, const char *header, const char *key, const char *value,
                 struct sr_error *err)
{
    SR_FREE char *name = strdup(key);
    if (!name)
        return sr_fail_memory(err);
    sr_region_normalize(name);
    if (check_one_line(header, err) < 0 || check_one_line(key, err) < 0 ||
        check_one_line(value, err) < 0)
        return -1;
    SR_FREE char *text = as_written(value, err);
    if (!text || sr_config_check_setting(header, name, text, err) < 0)
        return -1;
    cJSON *section = sr_draft_section(draft, header, err);
    if (!section)
        return -1;
    return put(section, name, text) ? 0 : sr_fail_memory(err);
}

bool sr_draft_merge(cJSON *section, const cJSON *from)
{
    const cJSON *setting;
    cJSON_ArrayForEach (setting, from)
        if (!put(section, setting->string, setting->valuestring))
            return false;
    return true;
}

const char *sr_draft_value(const cJSON *draft, const char *header, const char *key)
{
    return cJSON_GetStringValue(cJSON_GetObjectItem(cJSON_GetObjectItem(draft, header), key));
}

const char *sr_draft_name(const cJSON *section, const char *kind)
{
    const char *rest = sr_after_prefix(section->string, kind);
    return rest && *rest == ' ' ? rest + 1 : NULL;
}
