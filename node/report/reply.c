/* Prints the lines of sregion-step's reply on standard output, where the plugin reads them. */
#include "node/report/reply.h"

#include <stdarg.h>

#include "lib/util/cleanup.h"

void sr_reply(const char *word, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SR_FREE char *text = sr_vformat(format, args);
    va_end(args);
    SR_FREE char *printable = text ? sr_printable(text) : NULL;
    dprintf(STDOUT_FILENO, "%s%s\n", word, printable ? printable : "out of memory");
}
