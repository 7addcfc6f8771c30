/* The node's side of a pass by the stream route. docs/dev/staging-formats.md gives the
 * conversation. */
#pragma once

#include "node/stage/deliver.h"
#include "node/stream/link.h"

/* Like sr_deliver(), which also finishes the pass if the route fails. */
int sr_stream_deliver(struct sr_route *route, const struct sr_delivery_plan *plan,
                      struct sr_delivery_totals *totals, struct sr_error *err);
