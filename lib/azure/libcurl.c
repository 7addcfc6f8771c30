/* Loads libcurl with dlopen(), and fills the table of its functions. */
#include "lib/azure/libcurl.h"

#include <stdbool.h>

struct sr_curl sr_curl;

int sr_curl_load(struct sr_error *err)
{
    static const char *const symbols[] = {SR_CURL_CALLS(SR_CALL_SYMBOL) NULL};
    static bool is_loaded;
    is_loaded = is_loaded || sr_library_load("libcurl.so.4", symbols, &sr_curl, err) == 0;
    return is_loaded ? 0 : -1;
}
