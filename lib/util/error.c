/* Formats an error's text, and puts context before it. */
#include "lib/util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void sr_error_set(struct sr_error *err, const char *format, ...)
{
    int saved = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof(err->text), format, args);
    va_end(args);
    errno = saved;
}

void sr_error_prefix(struct sr_error *err, const char *format, ...)
{
    struct sr_error cause = *err;
    struct sr_error context;
    va_list args;
    va_start(args, format);
    vsnprintf(context.text, sizeof(context.text), format, args);
    va_end(args);
    sr_error_set(err, "%s: %s", context.text, cause.text);
}
