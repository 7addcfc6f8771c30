/* Follows a list that Azure sends in pages, each with a link to the next. */
#pragma once

#include "lib/cloud/outcome.h"
#include "lib/util/strv.h"

enum { SR_MAX_PAGES = 2000 };

/* The URL to ask for next, which `trail` keeps with those before it. NULL for a list that is too
 * long, or that would never end. */
const char *sr_pages_follow(struct sr_strv *trail, const char *link, struct sr_outcome *outcome);
