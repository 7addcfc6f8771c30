/* An unsorted list of ranges that do not overlap. */
#include "node/homefs/ranges.h"

#include <sys/param.h>

#include "lib/util/grow.h"

struct sr_range sr_range_of(const struct flock *lock)
{
    int64_t last = lock->l_len ? lock->l_start + (lock->l_len - 1) : INT64_MAX;
    return (struct sr_range){lock->l_start, last, lock->l_type};
}

static void add(struct sr_ranges *ranges, struct sr_range range)
{
    struct sr_range *item = SR_GROW(ranges);
    if (item)
        *item = range;
}

void sr_ranges_set(struct sr_ranges *ranges, struct sr_range range)
{
    struct sr_ranges kept = {0};
    for (size_t i = 0; i < ranges->count; i++) {
        const struct sr_range old = ranges->items[i];
        if (old.first < range.first)
            add(&kept, (struct sr_range){old.first, MIN(old.last, range.first - 1), old.type});
        if (old.last > range.last)
            add(&kept, (struct sr_range){MAX(old.first, range.last + 1), old.last, old.type});
    }
    if (range.type != F_UNLCK)
        add(&kept, range);
    free(ranges->items);
    *ranges = kept;
}

bool sr_ranges_conflict(const struct sr_ranges *ranges, struct sr_range wanted)
{
    for (size_t i = 0; i < ranges->count; i++) {
        const struct sr_range *held = &ranges->items[i];
        if (held->first <= wanted.last && held->last >= wanted.first &&
            (held->type == F_WRLCK || wanted.type == F_WRLCK))
            return true;
    }
    return false;
}
