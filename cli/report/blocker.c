/* Words the reason why a pool takes no new jobs in a region: it is closed, or at the spending
 * ceiling. */
#include "cli/report/blocker.h"

#include "lib/util/text.h"

char *sr_describe_ceiling(const struct sr_pool_status *pool_region)
{
    return sr_format("the spending ceiling holds back new VMs of %s in %s",
                     pool_region->where.pool->section.name, pool_region->where.region);
}

void sr_note_blocker(struct sr_table *table, const struct sr_pool_status *pool_region)
{
    if (!pool_region->closure && !sr_pool_is_at_ceiling(pool_region, 1))
        return;
    SR_FREE char *text = pool_region->closure ? sr_closure_describe(pool_region->closure)
                                              : sr_describe_ceiling(pool_region);
    table->out_of_memory |= !text;
    sr_table_note(table, "%s", text ?: "");
}
