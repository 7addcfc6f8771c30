/* From a draft to the text of a commented sregion.conf. */
#pragma once

#include "cli/init/draft.h"

/* Adds to the list `needed` an object for each required setting that the draft lacks, with its
 * "section", "key", "flag" and "meaning". Fails if the settings that it has contradict each other.
 */
char *sr_draft_render(const cJSON *draft, cJSON *needed, struct sr_error *err);
