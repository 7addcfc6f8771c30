/* A hash of a string, which is the same in every program. */
#pragma once

#include <stdint.h>
#include <string.h>

/* FNV-1a. Names in the cloud depend on its values, so it must never change. */
static inline uint64_t sr_hash_bytes(const char *bytes, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static inline uint64_t sr_hash(const char *text)
{
    return sr_hash_bytes(text, strlen(text));
}
