/* The step of reconcile for held output: it stops listing output whose VM is gone, and
 * deallocates VMs whose hold_time is up. */
#pragma once

#include "lib/reconcile/pass.h"

int sr_review_held_output(const struct sr_reconcile *reconcile, struct sr_error *err);
