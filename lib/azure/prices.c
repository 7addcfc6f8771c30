/* Reads the hourly prices of VM sizes in a region from Azure's Retail Prices API. */
#include <sys/param.h>

#include "lib/azure/client.h"
#include "lib/azure/pages.h"
#include "lib/cloud/price_list.h"
#include "lib/util/backoff.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

#define PRICES "/api/retail/prices?api-version=2023-01-01-preview"
#define LARGEST_PRICE 1e9

enum {
    STALL_SECONDS = 20,
    MAX_ATTEMPTS = 3,
    SIZES_IN_FILTER = 10,
    LONGEST_WAIT_MS = 10000,
    THROTTLED_MS = 60000, /* which the list says in a header of its own, and not in Retry-After */
};

static bool mentions(const cJSON *item, const char *field, const char *word)
{
    return strcasestr(sr_json_text(item, field) ?: "", word);
}

/* "Cloud Services" rows share a VM size's name, and carry Windows' price without saying so. */
static bool is_linux_vm(const cJSON *item)
{
    static const char *const others[] = {"Windows", "Cloud Services", "CloudServices",
                                         "Dedicated Host"};
    for (size_t i = 0; i < SR_COUNT(others); i++)
        if (mentions(item, "productName", others[i]))
            return false;
    return !mentions(item, "meterName", "Low Priority") &&
           !mentions(item, "skuName", "Low Priority");
}

/* The row's own fields decide, whatever the service has made of the filter. */
static bool is_hourly_in(const cJSON *item, const char *region)
{
    return sr_json_is(item, "type", "Consumption") && sr_json_is(item, "unitOfMeasure", "1 Hour") &&
           sr_json_is(item, "armRegionName", region);
}

/* Of several rows for one thing the dearest counts, so that a ceiling errs on the safe side. */
static bool take_row(const cJSON *item, const char *region, cJSON *sizes)
{
    cJSON *size = cJSON_GetObjectItem(sizes, sr_json_text(item, "armSkuName"));
    double price = cJSON_GetNumberValue(sr_json_at(item, "retailPrice"));
    if (!size || !is_linux_vm(item) || !is_hourly_in(item, region) ||
        !(price > 0 && price < LARGEST_PRICE))
        return true;
    const char *kind = mentions(item, "skuName", " Spot") ? "spot" : "regular";
    if (cJSON_GetNumberValue(cJSON_GetObjectItem(size, kind)) >= price)
        return true;
    cJSON_DeleteItemFromObject(size, kind);
    return cJSON_AddNumberToObject(size, kind, price);
}

static int get_once(struct sr_http *http, const char *url, struct sr_http_reply *reply,
                    cJSON **page, struct sr_outcome *outcome)
{
    const struct sr_http_request request = {
        .method = "GET", .url = url, .stall_seconds = STALL_SECONDS};
    if (sr_http_send(http, &request, reply, outcome) < 0)
        return -1;
    SR_JSON cJSON *body = cJSON_Parse(reply->body);
    bool may_pass = reply->status == 429 || reply->status >= 500;
    if (reply->status == 429 && !reply->retry_after_ms)
        reply->retry_after_ms = THROTTLED_MS;
    if (reply->status != 200)
        return sr_fail_as(outcome, may_pass ? SR_FAILURE_TRANSIENT : SR_FAILURE_CONFIG,
                          "HTTP %ld from the price list: %.100s", reply->status,
                          sr_json_text(body, "error.message") ?: "no cause given");
    if (!cJSON_IsArray(sr_json_at(body, "Items")))
        return sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "the reply is not a list of prices");
    *page = SR_TAKE(body);
    return 0;
}

static int get_page(struct sr_http *http, const char *url, cJSON **page, struct sr_outcome *outcome)
{
    SR_HTTP_REPLY struct sr_http_reply reply = {0};
    for (int failures = 1; get_once(http, url, &reply, page, outcome) < 0; failures++) {
        int64_t wait = reply.retry_after_ms ?: sr_backoff_ms(failures);
        if (outcome->failure != SR_FAILURE_TRANSIENT || failures == MAX_ATTEMPTS ||
            wait > LONGEST_WAIT_MS || !sr_task_sleep(wait))
            return -1;
    }
    return 0;
}

/* For `count` sizes, or with 0 for all of the region's. */
static char *filter_for(const char *region, char *const *names, size_t count)
{
    SR_FREE char *filter = sr_format("serviceName eq 'Virtual Machines' and priceType eq "
                                     "'Consumption' and armRegionName eq '%s'",
                                     region);
    for (size_t i = 0; filter && i < count; i++)
        if (sr_append(&filter, "%sarmSkuName eq '%s'%s", i ? " or " : " and (", names[i],
                      i + 1 == count ? ")" : "") < 0)
            return NULL;
    return SR_TAKE(filter);
}

static char *first_url(const struct sr_price_query *query, char *const *names, size_t count)
{
    SR_FREE char *url = sr_format("%s" PRICES, query->endpoint);
    SR_FREE char *currency = sr_format("'%s'", query->currency);
    SR_FREE char *filter = filter_for(query->region, names, count);
    if (!url || !currency || !filter || sr_url_add_parameter(&url, "currencyCode", currency) < 0 ||
        sr_url_add_parameter(&url, "$filter", filter) < 0)
        return NULL;
    return SR_TAKE(url);
}

static int read_pages(struct sr_http *http, const struct sr_price_query *query, char *const *names,
                      size_t count, cJSON *sizes, struct sr_outcome *outcome)
{
    SR_STRV struct sr_strv trail = {0};
    SR_FREE char *first = first_url(query, names, count);
    if (!first)
        return sr_fail_no_memory(outcome);
    for (const char *url = first; url;) {
        SR_JSON cJSON *page = NULL;
        if (!sr_url_is_at(url, query->endpoint))
            return sr_fail_as(outcome, SR_FAILURE_CONFIG, "will not follow a link away from %s",
                              query->endpoint);
        if (get_page(http, url, &page, outcome) < 0)
            return -1;
        if (!sr_json_is(page, "BillingCurrency", query->currency))
            return sr_fail_as(outcome, SR_FAILURE_CONFIG,
                              "the price list is not in %s; check currency in [cluster]",
                              query->currency);
        const cJSON *items = sr_json_at(page, "Items");
        const cJSON *item;
        cJSON_ArrayForEach (item, items)
            if (!take_row(item, query->region, sizes))
                return sr_fail_no_memory(outcome);
        const char *next = sr_json_text(page, "NextPageLink");
        if (!next || !*next)
            return 0;
        url = sr_pages_follow(&trail, next, outcome);
    }
    return -1;
}

/* A region's list has some ten pages, and the service throttles at ten requests a minute. But its
 * filter heeds case, and the config need not; so for a size that it misses, all are read. */
static int read_sizes(struct sr_http *http, const struct sr_price_query *query, cJSON *sizes,
                      struct sr_outcome *outcome)
{
    const struct sr_strv *names = query->sizes;
    for (size_t i = 0; i < names->count; i += SIZES_IN_FILTER)
        if (read_pages(http, query, names->items + i, MIN(names->count - i, SIZES_IN_FILTER), sizes,
                       outcome) < 0)
            return -1;
    sr_strv_foreach (name, names)
        if (!cJSON_GetArraySize(cJSON_GetObjectItem(sizes, name)))
            return read_pages(http, query, NULL, 0, sizes, outcome);
    return 0;
}

cJSON *sr_cloud_prices_read(struct sr_cloud *cloud, const struct sr_price_query *query,
                            struct sr_outcome *outcome)
{
    SR_JSON cJSON *sizes = cJSON_CreateObject();
    sr_strv_foreach (size, query->sizes)
        if (!cJSON_HasObjectItem(sizes, size) && !cJSON_AddObjectToObject(sizes, size)) {
            (void)sr_fail_no_memory(outcome);
            return NULL;
        }
    return read_sizes(cloud->arm.credential.http, query, sizes, outcome) < 0 ? NULL
                                                                             : SR_TAKE(sizes);
}
