/* Formats, cleans and hex-encodes strings, and finds the closest match for a misspelled word. */
#include "lib/util/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <sys/param.h>

#include "lib/util/cleanup.h"

enum { LONGEST_TYPO = 64 };

char *sr_vformat(const char *format, va_list args)
{
    char *text;
    return vasprintf(&text, format, args) < 0 ? NULL : text;
}

char *sr_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = sr_vformat(format, args);
    va_end(args);
    return text;
}

int sr_append(char **text, const char *format, ...)
{
    char *added;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&added, format, args);
    va_end(args);
    if (length < 0)
        return -1;
    SR_FREE char *tail = added;
    size_t used = *text ? strlen(*text) : 0;
    char *grown = realloc(*text, used + length + 1);
    if (!grown)
        return -1;
    memcpy(grown + used, tail, length + 1);
    *text = grown;
    return 0;
}

char *sr_printable(const char *text)
{
    char *printable = malloc(strlen(text) * 4 + 1);
    if (!printable)
        return NULL;
    char *end = printable;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (iscntrl(*c))
            end += sprintf(end, "\\x%02x", *c);
        else
            *end++ = (char)*c;
    }
    *end = '\0';
    return printable;
}

char *sr_to_hex(const char *text)
{
    char *digits = calloc(strlen(text) + 1, 2);
    for (size_t i = 0; digits && text[i]; i++)
        sprintf(digits + 2 * i, "%02x", (unsigned char)text[i]);
    return digits;
}

char *sr_from_hex(const char *digits)
{
    size_t count = strlen(digits);
    bool is_hex = count % 2 == 0 && strspn(digits, "0123456789abcdef") == count;
    char *text = is_hex ? calloc(count / 2 + 1, 1) : NULL;
    for (size_t i = 0; text && i < count; i += 2)
        text[i / 2] = (char)strtol((char[]){digits[i], digits[i + 1], '\0'}, NULL, 16);
    return text;
}

void sr_lowercase(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

const char *sr_after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Levenshtein distance; `b` has at most LONGEST_TYPO characters. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_TYPO + 1];
    size_t width = strlen(b);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

const char *sr_closest_word(const char *word, const char *const *candidates)
{
    if (strlen(word) > LONGEST_TYPO)
        return NULL;
    const char *closest = NULL;
    size_t limit = strlen(word) / 3 + 2;
    for (; *candidates; candidates++) {
        size_t distance = edit_distance(*candidates, word);
        if (distance < limit) {
            closest = *candidates;
            limit = distance;
        }
    }
    return closest;
}
