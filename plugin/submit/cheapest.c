/* Sorts regions by the lowest hourly price of a VM in each. An insertion sort keeps regions of
 * equal price in the pool's order. */
#include "plugin/submit/cheapest.h"

#include <math.h>

static double lowest_price(const struct sr_config *config, const struct sr_prices *prices,
                           const struct sr_strv *partitions, const char *region)
{
    double lowest = INFINITY;
    sr_strv_foreach (name, partitions) {
        const struct sr_pool *pool = sr_config_pool(config, name);
        if (!pool || !sr_strv_has(&pool->regions, region))
            continue;
        struct sr_price price = sr_price_of(prices, sr_pool_in(pool, region));
        if (price.source && price.per_hour < lowest)
            lowest = price.per_hour;
    }
    return lowest;
}

int sr_order_by_price(const struct sr_config *config, const struct sr_prices *prices,
                      const struct sr_strv *partitions, struct sr_strv *regions,
                      struct sr_strv *unpriced)
{
    SR_FREE double *sorted = calloc(regions->count + 1, sizeof(*sorted));
    if (!sorted)
        return -1;
    for (size_t i = 0; i < regions->count; i++) {
        char *region = regions->items[i];
        double price = lowest_price(config, prices, partitions, region);
        if (isinf(price) && sr_strv_add(unpriced, region) < 0)
            return -1;
        size_t at = i;
        for (; at > 0 && sorted[at - 1] > price; at--) {
            sorted[at] = sorted[at - 1];
            regions->items[at] = regions->items[at - 1];
        }
        sorted[at] = price;
        regions->items[at] = region;
    }
    return 0;
}
