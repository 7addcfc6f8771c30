/* Reconcile's look at held output: it drops what has lost its VM, and has VMs deallocated whose
 * hold_time is up. */
#pragma once

#include "lib/reconcile/pass.h"

int sr_review_held_output(const struct sr_reconcile *reconcile, struct sr_error *err);
