/* Parses the command line of a command whose options take no value. */
#pragma once

#include <getopt.h>
#include <stddef.h>

/* For a command with only options that set their `flag`. Returns -1 for anything else. */
static inline int sr_parse_flags(int argc, char **argv, const struct option *options)
{
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (option != 0)
            return -1;
    return optind < argc ? -1 : 0;
}
