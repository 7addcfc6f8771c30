/* Sends a job's tree home. docs/dev/staging.md gives the rules. */
#pragma once

#include "node/stage/plan.h"

/* Call as root, after sr_user_select(). Safe to repeat, also after a kill at any point. One file's
 * failure does not stop the others, but holds back deletions and markers. */
int sr_deliver(const struct sr_delivery_plan *plan, struct sr_delivery_totals *totals,
               struct sr_error *err);
