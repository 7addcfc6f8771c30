/* For the tests of the controller's side. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/util/json.h"
#include "lib/util/text.h"

#define assert_has(text, part)                                       \
    do {                                                             \
        if (!strstr((text), (part)))                                 \
            fail_msg("\"%s\" does not have \"%s\"", (text), (part)); \
    } while (0)

/* The text with ' for ", so that JSON in C stays legible. */
static inline char *with_quotes(const char *text)
{
    char *copy = strdup(text);
    assert_non_null(copy);
    for (char *quote = copy; quote && (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static inline cJSON *parse_json(const char *text)
{
    SR_FREE char *json = with_quotes(text);
    cJSON *parsed = cJSON_Parse(json);
    assert_non_null(parsed);
    return parsed;
}
