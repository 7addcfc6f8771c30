/* Remembers the links that a paged list has followed, to stop one that loops or never ends. */
#include "lib/azure/pages.h"

#include "lib/util/cleanup.h"
#include "lib/util/text.h"

enum { MAX_LINK_BYTES = 16 << 10 };

/* Azure's links may have a filter's blanks as they are, which libcurl refuses. */
static char *escape_blanks(const char *link)
{
    char *url = malloc(3 * strlen(link) + 1);
    for (char *end = url; url && (*end = *link); link++)
        end = *link == ' ' ? stpcpy(end, "%20") : end + 1;
    return url;
}

static int add_link(struct sr_strv *trail, const char *link, struct sr_outcome *outcome)
{
    if (trail->count + 1 == SR_MAX_PAGES)
        return sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "the list has more than %d pages",
                          SR_MAX_PAGES);
    if (strlen(link) > MAX_LINK_BYTES)
        return sr_fail_as(outcome, SR_FAILURE_TRANSIENT,
                          "the link to the list's next page is longer than %d KiB",
                          MAX_LINK_BYTES >> 10);
    SR_FREE char *url = escape_blanks(link);
    if (url && sr_strv_has(trail, url))
        return sr_fail_as(outcome, SR_FAILURE_TRANSIENT,
                          "the list does not end: page %zu links to one that was read already",
                          trail->count + 1);
    return sr_strv_take(trail, SR_TAKE(url)) < 0 ? sr_fail_no_memory(outcome) : 0;
}

const char *sr_pages_follow(struct sr_strv *trail, const char *link, struct sr_outcome *outcome)
{
    return add_link(trail, link, outcome) < 0 ? NULL : trail->items[trail->count - 1];
}
