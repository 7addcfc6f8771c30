/* Makes the cloud and Slurm agree again, whatever resume and suspend have missed. */
#pragma once

#include "lib/config/config.h"

struct sr_reconcile {
    const struct sr_config *config;
    const char *controller; /* for slurmd's --conf-server */
    bool is_dry_run;
    void (*tell)(const struct sr_reconcile *reconcile, const char *node, const char *action);
};

/* Goes on after a failure where that is safe, and then fails. */
int sr_reconcile_run(const struct sr_reconcile *reconcile, struct sr_error *err);

/* Reports a repair. False if it is not to be made. */
bool sr_reconcile_announce(const struct sr_reconcile *reconcile, const char *node,
                           const char *action);
