/* Libraries that are loaded when first needed, since with all that they bring they cost a process
 * milliseconds and a megabyte. A table of a library's calls is a struct of nothing but pointers. */
#pragma once

#include "lib/util/error.h"

#define SR_CALL_POINTER(prefix, name) __typeof__(prefix##name) *(name);
#define SR_CALL_SYMBOL(prefix, name) #prefix #name,

/* Sets a pointer of the table for each of the symbols, which end with NULL. */
int sr_library_load(const char *file, const char *const *symbols, void *table,
                    struct sr_error *err);
