/* Encodes and decodes base64 with the resolver library's functions. */
#include "lib/azure/base64.h"

#include <resolv.h>
#include <string.h>

#include "lib/util/cleanup.h"

char *sr_base64_encode(const void *data, size_t length)
{
    size_t size = (length + 2) / 3 * 4 + 1;
    SR_FREE char *text = malloc(size);
    return text && b64_ntop(data, length, text, size) >= 0 ? SR_TAKE(text) : NULL;
}

unsigned char *sr_base64_decode(const char *text, size_t *length)
{
    size_t size = strlen(text) + 1;
    SR_FREE unsigned char *data = malloc(size);
    int decoded = data ? b64_pton(text, data, size) : -1;
    if (decoded < 0)
        return NULL;
    *length = decoded;
    return SR_TAKE(data);
}
