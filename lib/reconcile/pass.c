/* Reports a repair to the caller and the log, and holds it back in a dry run. */
#include "lib/reconcile/pass.h"

#include "lib/util/log.h"

bool sr_reconcile_announce(const struct sr_reconcile *reconcile, const char *node,
                           const char *action)
{
    reconcile->tell(reconcile, node, action);
    if (!reconcile->is_dry_run)
        sr_log(LOG_INFO, "node=%s: reconcile will %s", node, action);
    return !reconcile->is_dry_run;
}
