/* A sorted array of spans, so that each operation takes one pass. */
#include "node/homefs/spans.h"

#include <sys/param.h>

#include "lib/util/grow.h"

void sr_spans_add(struct sr_spans *spans, int64_t from, int64_t to)
{
    if (from >= to)
        return;
    struct sr_span *span = SR_GROW(spans);
    if (span)
        *span = (struct sr_span){from, to};
    spans->is_incomplete |= !span;
}

static int compare_starts(const void *first, const void *second)
{
    const struct sr_span *a = first, *b = second;
    return (a->from > b->from) - (a->from < b->from);
}

static void close_gaps(struct sr_spans *spans, int64_t widest, size_t fewest)
{
    size_t last = 0;
    for (size_t i = 1, count = spans->count; i < count; i++) {
        struct sr_span *kept = &spans->items[last], next = spans->items[i];
        if (next.from - kept->to <= widest && spans->count > fewest) {
            kept->to = MAX(kept->to, next.to);
            spans->count--;
        } else {
            spans->items[++last] = next;
        }
    }
}

void sr_spans_sort(struct sr_spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof(*spans->items), compare_starts);
    close_gaps(spans, 0, 1);
}

void sr_spans_limit(struct sr_spans *spans, size_t most)
{
    for (int64_t widest = 1; spans->count > most; widest += MIN(widest, INT64_MAX - widest))
        close_gaps(spans, widest, most);
}

struct sr_spans sr_spans_without(const struct sr_spans *spans, const struct sr_spans *other)
{
    struct sr_spans rest = {.is_incomplete = spans->is_incomplete || other->is_incomplete};
    for (size_t i = 0, next = 0; i < spans->count; i++) {
        struct sr_span span = spans->items[i];
        for (; next < other->count && other->items[next].from < span.to; next++) {
            sr_spans_add(&rest, span.from, other->items[next].from);
            span.from = MAX(span.from, other->items[next].to);
            if (span.from >= span.to)
                break;
        }
        sr_spans_add(&rest, span.from, span.to);
    }
    return rest;
}

struct sr_spans sr_spans_within(const struct sr_spans *spans, const struct sr_spans *other)
{
    SR_SPANS struct sr_spans outside = sr_spans_without(spans, other);
    return sr_spans_without(spans, &outside);
}

int64_t sr_spans_bytes(const struct sr_spans *spans)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < spans->count; i++)
        bytes += spans->items[i].to - spans->items[i].from;
    return bytes;
}
