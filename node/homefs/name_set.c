/* A hash table with linear probing, which is at most half full. */
#include "node/homefs/name_set.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/util/hash.h"

enum { FIRST_CAPACITY = 16, LONGEST_NAME = 128 /* that every home takes */ };

/* Never 0, which marks a free place. */
static uint64_t hash_of(const char *name)
{
    uint64_t hash = 0;
    for (char piece[64]; *name;) {
        size_t length = 0;
        for (; *name && length < sizeof(piece); name++)
            piece[length++] = (char)tolower((unsigned char)*name);
        hash = hash * 31 + sr_hash_bytes(piece, length);
    }
    return hash ?: 1;
}

static uint64_t *place_of(const struct sr_name_set *set, uint64_t hash)
{
    size_t at = (hash ^ hash >> 32) % set->capacity;
    while (set->hashes[at] && set->hashes[at] != hash)
        at = (at + 1) % set->capacity;
    return &set->hashes[at];
}

static bool grow(struct sr_name_set *set)
{
    struct sr_name_set grown = *set;
    grown.capacity = set->capacity ? set->capacity * 2 : FIRST_CAPACITY;
    if (!(grown.hashes = calloc(grown.capacity, sizeof(*grown.hashes))))
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->hashes[i])
            *place_of(&grown, set->hashes[i]) = set->hashes[i];
    free(set->hashes);
    *set = grown;
    return true;
}

void sr_name_set_add(struct sr_name_set *set, const char *name)
{
    if (set->count >= set->capacity / 2 && !grow(set)) {
        set->has_all = true;
        return;
    }
    uint64_t hash = hash_of(name), *place = place_of(set, hash);
    set->count += !*place;
    *place = hash;
}

bool sr_name_set_may_have(const struct sr_name_set *set, const char *name)
{
    return set->has_all || (set->count && *place_of(set, hash_of(name)));
}

bool sr_name_set_rules_out(const struct sr_name_set *set, const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isascii(*at))
            return false;
    return *name != '.' && strlen(name) <= LONGEST_NAME && !sr_name_set_may_have(set, name);
}
