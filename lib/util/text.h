/* Strings. Every function that returns `char *` allocates it, and gives NULL without memory. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "lib/util/error.h"

#define SR_NOT_UTF8 "the file has NUL bytes, as UTF-16 does; save it as UTF-8"

char *sr_format(const char *format, ...) SR_PRINTF(1);
char *sr_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* Adds to *text, which may be NULL. Returns -1 without memory, and *text stays as it was. */
int sr_append(char **text, const char *format, ...) SR_PRINTF(2);

/* The text with control characters as \xNN, so that it stays on one line of a log or terminal. */
char *sr_printable(const char *text);

void sr_lowercase(char *text);

/* What follows the prefix, or NULL if the text does not start with it. */
const char *sr_after_prefix(const char *text, const char *prefix);

/* The candidate that `word` is most likely a typo of, or NULL. Candidates end with NULL. */
const char *sr_closest_word(const char *word, const char *const *candidates);

static inline bool sr_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* Any text as hexadecimal digits, and back. NULL if memory runs out, or they are no such digits. */
char *sr_to_hex(const char *text);
char *sr_from_hex(const char *digits);
