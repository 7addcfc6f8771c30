/* Words the reason why a pool takes no new jobs in a region: it is closed, or at the spending
 * ceiling. */
#include "cli/report/blocker.h"

#include "lib/util/text.h"

char *sr_describe_ceiling(const struct sr_pool_status *place)
{
    return sr_format("the spending ceiling holds back new VMs of %s in %s",
                     place->where.pool->section.name, place->where.region);
}

void sr_note_blocker(struct sr_table *table, const struct sr_pool_status *place)
{
    if (!place->closure && !sr_pool_is_at_ceiling(place, 1))
        return;
    SR_FREE char *text =
        place->closure ? sr_closure_describe(place->closure) : sr_describe_ceiling(place);
    table->out_of_memory |= !text;
    sr_table_note(table, "%s", text ?: "");
}
