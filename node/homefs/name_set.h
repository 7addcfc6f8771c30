/* A set of names that can say for sure only that a name is not in it. It keeps hashes, and ignores
 * case, as some file servers do. All zeroes is the empty set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sr_name_set {
    uint64_t *hashes;
    size_t count;
    size_t capacity;
    bool has_all; /* since memory ran out */
};

void sr_name_set_add(struct sr_name_set *set, const char *name);
bool sr_name_set_may_have(const struct sr_name_set *set, const char *name);

/* Whether a directory with these names in its listing lacks this one. Servers hide some names that
 * begin with a dot, such as .snapshot, and may take two spellings beyond ASCII for one. */
bool sr_name_set_rules_out(const struct sr_name_set *set, const char *name);
