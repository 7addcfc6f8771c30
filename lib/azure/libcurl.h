/* libcurl, loaded when first used: a resume or suspend that hands its nodes over never needs it. */
#pragma once

#include <curl/curl.h>

#include "lib/util/library.h"

/* clang-format off */
#define SR_CURL_CALLS(X) \
    X(curl_, easy_cleanup) \
    X(curl_, easy_escape) \
    X(curl_, easy_getinfo) \
    X(curl_, easy_init) \
    X(curl_, easy_setopt) \
    X(curl_, easy_strerror) \
    X(curl_, free) \
    X(curl_, global_cleanup) \
    X(curl_, global_init) \
    X(curl_, multi_add_handle) \
    X(curl_, multi_cleanup) \
    X(curl_, multi_info_read) \
    X(curl_, multi_init) \
    X(curl_, multi_perform) \
    X(curl_, multi_poll) \
    X(curl_, multi_remove_handle) \
    X(curl_, multi_setopt) \
    X(curl_, slist_append) \
    X(curl_, slist_free_all) \
    X(curl_, url) \
    X(curl_, url_cleanup) \
    X(curl_, url_get) \
    X(curl_, url_set)
/* clang-format on */

extern struct sr_curl {
    SR_CURL_CALLS(SR_CALL_POINTER)
} sr_curl;

/* Does nothing once it has succeeded. */
int sr_curl_load(struct sr_error *err);
