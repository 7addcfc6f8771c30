/* Parses the JSON of a CycleCloud parameters file, and names the line of any error in it. */
#include "cli/init/parameters.h"

#include <ctype.h>

#include "lib/util/text.h"

#define BLANKS " \t\r\n"

static int line_of(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return line;
}

/* cJSON stops at the flaw, or one byte past it where it wanted a name. */
static const char *flaw_at(const char *text, const char *at)
{
    static const char *const causes[][2] = {
        {"//", "JSON has no comments; remove this one"},
        {"/*", "JSON has no comments; remove this one"},
        {"#", "JSON has no comments; remove this one"},
        {";", "JSON has no comments; remove this one"},
        {"'", "JSON takes only double quotes"},
        {"\xe2\x80", "JSON takes only straight double quotes"},
        {"\xc2\xa0", "the line has a no-break space, which looks like a blank"},
        {"}", "JSON takes no comma after the last item"},
        {"]", "JSON takes no comma after the last item"},
    };
    for (const char *start = at > text ? at - 1 : at; start <= at; start++) {
        const char *before = start;
        while (before > text && isspace((unsigned char)*--before))
            continue;
        for (size_t i = 0; i < SR_COUNT(causes); i++)
            if (sr_after_prefix(start, causes[i][0]) && (!strchr("}]", *start) || *before == ','))
                return causes[i][1];
    }
    return at[strspn(at, BLANKS)] ? "this is not JSON; look for a missing comma or quote"
                                  : "the JSON ends too early; the file is empty or cut short";
}

static int check_names(const cJSON *json, struct sr_error *err)
{
    const cJSON *parameter;
    if (!cJSON_IsObject(json))
        return sr_fail(err, "expected {\"NAME\": VALUE, ...}, as `cyclecloud export_parameters` "
                            "writes it");
    if (cJSON_GetArraySize(json) > SR_MAX_PARAMETERS)
        return sr_fail(err, "the file has more than %d parameters", SR_MAX_PARAMETERS);
    cJSON_ArrayForEach (parameter, json) {
        if (cJSON_GetObjectItem(json, parameter->string) == parameter)
            continue;
        SR_FREE char *name = sr_printable(parameter->string);
        return sr_fail(err, "\"%.200s\" is set twice; remove one", name ?: "");
    }
    return 0;
}

static int parse(const char *text, size_t length, const char *path, cJSON **json,
                 struct sr_error *err)
{
    const char *end = text;
    if (strlen(text) != length)
        return sr_fail(err, "%s: " SR_NOT_UTF8, path);
    /* cJSON would end the value there. */
    if (strstr(text, "\\u0000"))
        return sr_fail(err, "%s:%d: a value has a NUL character", path,
                       line_of(text, strstr(text, "\\u0000")));
    if (strcasestr(text, "[[node") && strcasestr(text, "[cluster ") && !strstr(text, "\":"))
        return sr_fail(err,
                       "%s: this is a template; give what `cyclecloud export_parameters` "
                       "writes",
                       path);
    if (!(*json = cJSON_ParseWithOpts(text, &end, true)))
        return sr_fail(err, "%s:%d: %s", path, line_of(text, end), flaw_at(text, end));
    return check_names(*json, err) < 0 ? sr_fail_within(err, "%s", path) : 0;
}

cJSON *sr_parameters_parse(const char *text, size_t length, const char *path, struct sr_error *err)
{
    SR_JSON cJSON *json = NULL;
    return parse(text, length, path, &json, err) < 0 ? NULL : SR_TAKE(json);
}
