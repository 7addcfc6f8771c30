/* Rewrites a user's constraint so that the regions can be added to it. Slurm allows one pair of
 * brackets in a constraint, and we need it for the regions. The user's can be removed because
 * a pool's nodes in one region are all alike: there "[a|b]" says no more than "(a|b)", and "a*2"
 * no more than "a" on two nodes. Slurm reads & and | from left to right, and parentheses do not
 * nest. */
#include "plugin/submit/constraint.h"

#include <ctype.h>
#include <sys/param.h>

#include "lib/util/text.h"

#define OPERATORS "&|,[]()*"

int sr_constraint_features(const char *constraint, struct sr_strv *features)
{
    for (const char *c = constraint; *c;) {
        size_t length = strcspn(c, OPERATORS);
        if (length > 0 && sr_strv_take(features, strndup(c, length)) < 0)
            return -1;
        c += length ? length : 1;
    }
    return 0;
}

/* Removes each "*N". Counts in a bracket are for different nodes, and so add up. */
static int remove_counts(char *text, uint32_t *min_nodes, struct sr_error *err)
{
    uint64_t bracket_total = 0;
    bool in_bracket = false;
    char *kept = text;
    for (char *c = text; *c;) {
        if (*c != '*') {
            in_bracket = *c == '[' || (in_bracket && *c != ']');
            *kept++ = *c++;
            continue;
        }
        uint64_t count = isdigit((unsigned char)c[1]) ? strtoull(c + 1, &c, 10) : 0;
        if (count < 1 || count > UINT16_MAX)
            return sr_fail(err, "a * must be followed by a number of nodes");
        bracket_total += in_bracket ? count : 0;
        *min_nodes = MAX(*min_nodes, MAX(count, bracket_total));
    }
    *kept = '\0';
    return 0;
}

static int remove_bracket(char *text, struct sr_error *err)
{
    char *open = strchr(text, '[');
    char *close = strchr(text, ']');
    if (!open && !close)
        return 0;
    if (!open || close < open || strchr(open + 1, '[') || strchr(close + 1, ']'))
        return sr_fail(err, "Slurm takes one pair of brackets");
    if (!memchr(open, '(', close - open)) {
        *open = '(';
        *close = ')';
        return 0;
    }
    if (open != text)
        return sr_fail(err, "put the brackets first, since they hold parentheses");
    memmove(close, close + 1, strlen(close));
    memmove(open, open + 1, strlen(open));
    return 0;
}

/* The user's part, ready for the regions to follow. */
static char *own_part(const char *own, uint32_t *min_nodes, struct sr_error *err)
{
    SR_FREE char *text = strdup(own);
    if (!text)
        return NULL;
    if (remove_counts(text, min_nodes, err) < 0 || remove_bracket(text, err) < 0) {
        sr_error_prefix(err, "cannot combine the constraint \"%.200s\" with a region", own);
        return NULL;
    }
    bool needs_parentheses = strchr(text, '|') && !strchr(text, '(');
    return needs_parentheses ? sr_format("(%s)&", text) : sr_format("%s%s", text, *text ? "&" : "");
}

char *sr_constraint_with_regions(const char *own, const struct sr_strv *regions,
                                 uint32_t *min_nodes, struct sr_error *err)
{
    sr_error_set(err, "out of memory");
    SR_FREE char *first = own_part(own ? own : "", min_nodes, err);
    SR_FREE char *choices = sr_strv_join(regions, "|");
    if (!first || !choices)
        return NULL;
    return regions->count > 1 ? sr_format("%s[%s]", first, choices)
                              : sr_format("%s%s", first, choices);
}
