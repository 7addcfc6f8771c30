/* The cloud's public list of prices. */
#pragma once

#include "lib/cloud/outcome.h"
#include "lib/util/strv.h"

struct cJSON;
struct sr_cloud;

struct sr_price_query {
    const char *endpoint;
    const char *region;
    const char *currency;
    const struct sr_strv *sizes;
};

/* An object with a member for each size. That has "regular" and "spot", the prices of an hour of
 * Linux, as far as the list has them. Sends no token, and waits as a task. NULL on failure. */
struct cJSON *sr_cloud_prices_read(struct sr_cloud *cloud, const struct sr_price_query *query,
                                   struct sr_outcome *outcome);
