/* The options that every program takes. */
#pragma once

#include <stdbool.h>

/* If the first argument is --help, -h or --version, prints the answer and returns true. */
bool sr_usage_answered(char **argv, const char *usage);
