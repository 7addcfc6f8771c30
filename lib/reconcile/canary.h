/* A pool that was closed for bad nodes starts one node, the canary, before it reopens. So a
 * queue of jobs does not pay for a whole batch of bad nodes again. */
#pragma once

#include "lib/reconcile/pass.h"

/* Starts the canaries that are due, and reopens the pools whose canary has come up. A canary that
 * fails renews its closure as that node is counted. */
int sr_canaries_advance(const struct sr_reconcile *reconcile, struct sr_error *err);
