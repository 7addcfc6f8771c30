/* A config in the making: settings that are each valid, though some may be missing. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/json.h"
#include "lib/util/strv.h"

/* A draft is a JSON object of sections such as "pool htc", each an object of texts as they will
 * stand in the file. */

/* Adds the section if need be. Names are taken in any case, and regions with blanks. */
cJSON *sr_draft_section(cJSON *draft, const char *header, struct sr_error *err);

/* Checks the value, and replaces any earlier one. max_cores and max_nodes replace each other. */
int sr_draft_set(cJSON *draft, const char *header, const char *key, const char *value,
                 struct sr_error *err);

/* Replaces a section's settings with those that `from` has. False without memory. */
bool sr_draft_merge(cJSON *section, const cJSON *from);

const char *sr_draft_value(const cJSON *draft, const char *header, const char *key);

/* The name of a section of that kind, or NULL for another kind. */
const char *sr_draft_name(const cJSON *section, const char *kind);
