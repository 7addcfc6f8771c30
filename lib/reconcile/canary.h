/* A pool that was closed for bad nodes tries one node before it reopens, so that a queue of jobs
 * does not pay for a whole batch of them again. */
#pragma once

#include "lib/reconcile/pass.h"

/* Starts the trials that are due, and reopens the pools whose trial node has come up. A trial that
 * fails renews its closure as that node is counted. */
int sr_canaries_advance(const struct sr_reconcile *reconcile, struct sr_error *err);
