/* One pass of `sregion reconcile`, as each of its steps sees it: its settings, and the way to
 * report a repair. */
#pragma once

#include "lib/config/config.h"

struct sr_reconcile {
    const struct sr_config *config;
    const char *controller; /* for slurmd's --conf-server */
    bool is_dry_run;
    void (*tell)(const struct sr_reconcile *reconcile, const char *node, const char *action);
};

/* Reports a repair. False if it is not to be made. */
bool sr_reconcile_announce(const struct sr_reconcile *reconcile, const char *node,
                           const char *action);
