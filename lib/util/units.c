/* Parses counts, durations and sizes, and refuses those that overflow. */
#include "lib/util/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <strings.h>

struct unit {
    const char *suffix;
    int64_t factor;
};

/* clang-format off */
static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit time_units[] = {
    {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {0},
};
static const struct unit size_units[] = {
    {"M", SR_MIB}, {"MB", SR_MIB}, {"MiB", SR_MIB},
    {"G", SR_GIB}, {"GB", SR_GIB}, {"GiB", SR_GIB},
    {"T", SR_GIB << 10}, {"TB", SR_GIB << 10}, {"TiB", SR_GIB << 10}, {0},
};
/* clang-format on */

static bool parse_with_unit(const char *text, const struct unit *units, int64_t *value)
{
    char *suffix;
    errno = 0;
    int64_t number = strtoll(text, &suffix, 10);
    if (!isdigit((unsigned char)*text) || errno)
        return false;
    while (isblank((unsigned char)*suffix))
        suffix++;
    if (number == 0 && !*suffix) /* the same in every unit */
        units = no_units;
    for (; units->suffix; units++)
        if (strcasecmp(suffix, units->suffix) == 0)
            return !__builtin_mul_overflow(number, units->factor, value);
    return false;
}

int sr_parse_count(const char *text, int64_t *count, struct sr_error *err)
{
    if (!parse_with_unit(text, no_units, count))
        return sr_fail(err, "\"%s\" is not a whole number", text);
    return 0;
}

int sr_parse_duration(const char *text, int64_t *seconds, struct sr_error *err)
{
    if (!parse_with_unit(text, time_units, seconds))
        return sr_fail(err, "\"%s\" is not a duration; write it like 90s, 5m, 2h or 7d", text);
    return 0;
}

int sr_parse_size(const char *text, int64_t *bytes, struct sr_error *err)
{
    if (!parse_with_unit(text, size_units, bytes))
        return sr_fail(err, "\"%s\" is not a size; write it like 512M, 4G or 1T", text);
    return 0;
}
