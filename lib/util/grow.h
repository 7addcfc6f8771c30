/* Arrays that grow at their end, and need no field for their capacity. */
#pragma once

#include <stdlib.h>
#include <string.h>

/* The capacity is the count, rounded up to a power of two. */
static inline void *sr_grow(void *items_pointer, size_t *count, size_t size)
{
    char **items = items_pointer;
    if ((*count & (*count - 1)) == 0) {
        char *grown = reallocarray(*items, *count ? *count * 2 : 1, size);
        if (!grown)
            return NULL;
        *items = grown;
    }
    return memset(*items + (*count)++ * size, 0, size);
}

/* Adds an item of zeroes to a struct of `items` and `count`. NULL without memory. */
#define SR_GROW(list)                                                   \
    ((__typeof__((list)->items))sr_grow(&(list)->items, &(list)->count, \
                                        sizeof(__typeof__(*(list)->items))))
