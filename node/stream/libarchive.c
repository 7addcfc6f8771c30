/* Loads libarchive with dlopen(), and fills in the table of its functions. */
#include "node/stream/libarchive.h"

struct sr_archive sr_archive;

int sr_archive_load(struct sr_error *err)
{
    static const char *const symbols[] = {SR_ARCHIVE_CALLS(SR_CALL_SYMBOL) NULL};
    return sr_library_load("libarchive.so.13", symbols, &sr_archive, err);
}
