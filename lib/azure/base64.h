/* Base64, in which Azure takes custom data and Key Vault keeps binary secrets. */
#pragma once

#include <stddef.h>

/* Both allocate, and give NULL without memory or for text that is not base64. */
char *sr_base64_encode(const void *data, size_t length);
unsigned char *sr_base64_decode(const char *text, size_t *length);
