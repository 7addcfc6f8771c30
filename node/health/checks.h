/* Whether this node is fit for work. No check fails for a full disk or a full home. */
#pragma once

#include "lib/config/config.h"

enum sr_health_occasion {
    SR_BEFORE_WORK, /* no job has run here yet */
    SR_AFTER_REBOOT,
    SR_IN_SERVICE,
};

enum sr_fault_scope {
    SR_FAULT_OF_NODE,
    SR_FAULT_OF_SERVICE,  /* which all nodes use, such as home */
    SR_FAULT_OF_SETTINGS, /* Slurm's, after a reconfigure: it gets no grace */
    SR_FAULT_OF_EITHER,   /* the site's script may test anything */
};

struct sr_fault {
    const char *check;
    enum sr_fault_scope scope;
    struct sr_error error; /* starts with the check's name */
};

enum { SR_HEALTH_RETRY_MS = 5000 };

/* Repeats the checks until all pass, or until they have failed for health_grace. If
 * `outage_deadline` is set, on the clock of sr_now_ms(), a service has until then instead. */
int sr_health_check(const struct sr_config *config, enum sr_health_occasion occasion,
                    int64_t outage_deadline, struct sr_fault *fault);
