/* Whether this node is fit for work. No check fails for a full disk or a full home. */
#pragma once

#include "lib/config/config.h"

enum sr_health_occasion {
    SR_BEFORE_WORK, /* no job has run here yet */
    SR_AFTER_REBOOT,
    SR_IN_SERVICE,
};

/* Repeats the checks until all pass, or until they have failed for health_grace. The text of a
 * failure starts with the check's name. */
int sr_health_check(const struct sr_config *config, enum sr_health_occasion occasion,
                    struct sr_error *err);
