/* The byte ranges that one owner has locked. Home decides who gets a lock, but cannot say which of
 * the job's processes has it. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sr_range {
    int64_t first, last;
    short type;
};

struct sr_ranges {
    struct sr_range *items;
    size_t count;
};

struct sr_range sr_range_of(const struct flock *lock);

/* Locks or unlocks a range, in place of whatever was there. Without memory, a part is forgotten. */
void sr_ranges_set(struct sr_ranges *ranges, struct sr_range range);

bool sr_ranges_conflict(const struct sr_ranges *ranges, struct sr_range wanted);
