/* The one directory in which targets write. It is empty when an input begins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

extern char scratch[];

/* Leaves this process no network, and nothing to write but its working directory and the scratch
 * directory. False without root's right to make namespaces. */
bool scratch_confine(void);

void scratch_make(void);
void scratch_empty(void);

/* The path of a name there. It lasts as long as the process, and so does `name`. */
const char *scratch_path(const char *name);

void scratch_write(const char *name, const char *data, size_t length);

/* Each part of the text, up to a line of "%%", becomes the next of the files. NULL ends them. */
void scratch_write_parts(const char *const *names, const char *text, size_t length);
