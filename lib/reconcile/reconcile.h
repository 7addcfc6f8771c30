/* Makes the cloud and Slurm agree again, whatever resume and suspend have missed. */
#pragma once

#include "lib/reconcile/pass.h"

/* Goes on after a failure where that is safe, and then fails. */
int sr_reconcile_run(const struct sr_reconcile *reconcile, struct sr_error *err);
