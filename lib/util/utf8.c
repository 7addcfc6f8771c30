/* Replaces the bytes of a string that are not valid UTF-8. */
#include "lib/util/utf8.h"

#include <stdbool.h>
#include <stddef.h>

/* The length of the UTF-8 character here, or 0 if there is none. */
static size_t character_length(const unsigned char *at)
{
    if (*at < 0x80)
        return 1;
    size_t length = *at < 0xc2 || *at > 0xf4 ? 0 : 2 + (*at >= 0xe0) + (*at >= 0xf0);
    bool is_overlong = (*at == 0xe0 && at[1] < 0xa0) || (*at == 0xf0 && at[1] < 0x90);
    bool is_unassignable = (*at == 0xed && at[1] >= 0xa0) || (*at == 0xf4 && at[1] >= 0x90);
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return is_overlong || is_unassignable ? 0 : length;
}

char *sr_utf8_fix(char *text)
{
    for (char *at = text; at && *at;) {
        size_t length = character_length((unsigned char *)at);
        if (!length)
            *at = '?';
        at += length;
    }
    return text;
}
