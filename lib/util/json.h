/* cJSON by paths such as "properties.subnet.id". In reading, case is ignored, a number picks from
 * an array, and whatever is missing or of another type gives NULL or 0. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/util/cleanup.h"
#include "lib/util/strv.h"

SR_DEFINE_CLEANUP(sr_json_freep, cJSON *, cJSON_Delete)
#define SR_JSON SR_CLEANUP(sr_json_freep)

const cJSON *sr_json_at(const cJSON *json, const char *path);
const char *sr_json_text(const cJSON *json, const char *path);
/* From a number, or a string of digits. */
int64_t sr_json_integer(const cJSON *json, const char *path);
/* Whether the text at the path is `expected`, in any case. */
bool sr_json_is(const cJSON *json, const char *path, const char *expected);

/* These make the objects on the way, and return false without memory or for a NULL value.
 * sr_json_put() takes over the item, also on failure. */
bool sr_json_put(cJSON *json, const char *path, cJSON *item);
bool sr_json_put_text(cJSON *json, const char *path, const char *text);
bool sr_json_put_integer(cJSON *json, const char *path, int64_t value);
/* These put null for what is not known. */
bool sr_json_put_text_or_null(cJSON *json, const char *path, const char *text);
bool sr_json_put_number_if(cJSON *json, const char *path, bool is_known, double value);
bool sr_json_put_texts(cJSON *json, const char *path, const struct sr_strv *texts);
/* Puts an array of one empty object, and returns that object. */
cJSON *sr_json_put_list_of_one(cJSON *json, const char *path);
