#pragma once

#include <stdint.h>

/* FNV-1a. Names in the cloud depend on its values, so it must never change. */
static inline uint64_t sr_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}
