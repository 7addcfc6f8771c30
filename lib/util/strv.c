/* Adds to, splits into, searches and joins lists of strings. */
#include "lib/util/strv.h"

#include <ctype.h>
#include <string.h>

int sr_strv_take(struct sr_strv *list, char *item)
{
    if (!item)
        return -1;
    /* The capacity doubles whenever the count reaches a power of two. */
    if ((list->count & (list->count - 1)) == 0) {
        char **grown = reallocarray(list->items, list->count * 2 + 2, sizeof(*grown));
        if (!grown) {
            free(item);
            return -1;
        }
        list->items = grown;
    }
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
    return 0;
}

int sr_strv_add(struct sr_strv *list, const char *item)
{
    return sr_strv_take(list, strdup(item));
}

int sr_strv_add_unique(struct sr_strv *list, const char *item)
{
    return sr_strv_has(list, item) ? 0 : sr_strv_add(list, item);
}

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return strndup(start, end - start);
}

int sr_strv_split(struct sr_strv *list, const char *text, char separator)
{
    for (;;) {
        const char *end = strchrnul(text, separator);
        if (sr_strv_take(list, copy_trimmed(text, end)) < 0)
            return -1;
        if (!*end)
            return 0;
        text = end + 1;
    }
}

bool sr_strv_has(const struct sr_strv *list, const char *item)
{
    sr_strv_foreach (candidate, list)
        if (strcmp(candidate, item) == 0)
            return true;
    return false;
}

char *sr_strv_join(const struct sr_strv *list, const char *separator)
{
    size_t size = 1;
    sr_strv_foreach (item, list)
        size += strlen(item) + strlen(separator);
    char *joined = calloc(size, 1);
    char *end = joined;
    for (size_t i = 0; joined && i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return joined;
}

void sr_strv_clear(struct sr_strv *list)
{
    sr_strv_foreach (item, list)
        free(item);
    free(list->items);
    *list = (struct sr_strv){0};
}
