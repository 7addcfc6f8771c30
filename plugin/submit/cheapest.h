/* Orders a job's regions by price, for --region=cheapest. */
#pragma once

#include "lib/cost/prices.h"

/* Orders the regions by the lowest price of a VM there in any of the partitions. Equals keep their
 * order, and so do those with no price, which come last and are added to `unpriced`. */
int sr_order_by_price(const struct sr_config *config, const struct sr_prices *prices,
                      const struct sr_strv *partitions, struct sr_strv *regions,
                      struct sr_strv *unpriced);
