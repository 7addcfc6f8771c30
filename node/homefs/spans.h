/* Sets of a file's bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "lib/util/cleanup.h"

struct sr_span {
    int64_t from, to;
};

/* In order and apart, once sorted. A lack of memory passes on to each set that is made of this. */
struct sr_spans {
    struct sr_span *items;
    size_t count;
    bool is_incomplete;
};

static inline void sr_spans_clear(struct sr_spans *spans)
{
    free(spans->items);
}

#define SR_SPANS SR_CLEANUP(sr_spans_clear)

void sr_spans_add(struct sr_spans *spans, int64_t from, int64_t to);
void sr_spans_sort(struct sr_spans *spans);

/* These take and give sorted sets. */
struct sr_spans sr_spans_without(const struct sr_spans *spans, const struct sr_spans *other);
struct sr_spans sr_spans_within(const struct sr_spans *spans, const struct sr_spans *other);
int64_t sr_spans_bytes(const struct sr_spans *spans);

/* Takes in the smallest gaps, until at most `most` spans are left. */
void sr_spans_limit(struct sr_spans *spans, size_t most);
