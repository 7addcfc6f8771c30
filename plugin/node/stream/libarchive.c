#include "plugin/node/stream/libarchive.h"

#include <dlfcn.h>

struct sr_archive sr_archive;

#define AND_FIND(name) &&(*(void **)&sr_archive.name = dlsym(library, "archive_" #name))

int sr_archive_load(struct sr_error *err)
{
    void *library = dlopen("libarchive.so.13", RTLD_LAZY);
    if (library SR_ARCHIVE_CALLS(AND_FIND))
        return 0;
    return sr_fail(err, "cannot load libarchive: %s; install it", dlerror());
}
