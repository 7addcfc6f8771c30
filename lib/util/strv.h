/* A growing list of strings that it owns. All zeroes is the empty list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/util/cleanup.h"

struct sr_strv {
    char **items; /* ends with NULL, once there is an item */
    size_t count;
};

#define SR_STRV SR_CLEANUP(sr_strv_clear)

#define sr_strv_foreach(item, list)                                  \
    for (char **at_##item = (list)->items, *item;       /* NOLINT */ \
         at_##item && (item = *at_##item); at_##item++) /* NOLINT */

/* These add copies, and return -1 without memory. */
int sr_strv_add(struct sr_strv *list, const char *item);
int sr_strv_add_unique(struct sr_strv *list, const char *item);
/* Adds the parts between separators, without the blanks around them; empty parts too. */
int sr_strv_split(struct sr_strv *list, const char *text, char separator);

/* Takes over an allocated item, also on failure. NULL fails, so that sr_format() can be passed. */
int sr_strv_take(struct sr_strv *list, char *item);

bool sr_strv_has(const struct sr_strv *list, const char *item);
char *sr_strv_join(const struct sr_strv *list, const char *separator);
void sr_strv_clear(struct sr_strv *list);
