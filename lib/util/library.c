/* Opens a shared library with dlopen(), and looks up a list of its symbols. */
#include "lib/util/library.h"

#include <dlfcn.h>
#include <string.h>

int sr_library_load(const char *file, const char *const *symbols, void *table, struct sr_error *err)
{
    void *library = dlopen(file, RTLD_LAZY);
    for (void *call; library && *symbols && (call = dlsym(library, *symbols)); symbols++)
        table = mempcpy(table, &call, sizeof(call));
    return *symbols ? sr_fail(err, "cannot load %s: %s; install it", file, dlerror()) : 0;
}
