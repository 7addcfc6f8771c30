/* Prints a program's usage or version. */
#include "lib/util/usage.h"

#include <stdio.h>

#include "lib/util/text.h"

bool sr_usage_answered(char **argv, const char *usage)
{
    const char *word = argv[0] ? argv[1] : NULL;
    if (sr_equal(word, "--version"))
        puts(PACKAGE_STRING);
    else if (sr_equal(word, "--help") || sr_equal(word, "-h"))
        fputs(usage, stdout);
    else
        return false;
    return true;
}
