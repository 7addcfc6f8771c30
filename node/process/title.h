/* What ps shows for a process that was forked to do something else than its parent. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

enum { SR_TITLE_ROOM = 200 };

struct sr_title {
    char words[256]; /* each ends with a NUL */
};

/* A title is written over the program's arguments. So for a program with one argument, this
 * executes it again with a long second one, and returns there. `argv` is of no use afterwards. */
int sr_title_make_room(const char *program, char **argv, struct sr_error *err);

/* Also sets the process's name. Words that do not fit are cut off. */
void sr_title_set(const char *name, const struct sr_strv *words);

/* Copy a title that was set, as from one process to another. */
void sr_title_get(struct sr_title *title);
void sr_title_put(const struct sr_title *title);
