/* This node's name in Slurm, for code that has no config at hand. */
#pragma once

#include <limits.h>
#include <string.h>
#include <unistd.h>

static inline const char *sr_node_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    gethostname(name, sizeof(name) - 1);
    name[strcspn(name, ".")] = '\0';
    return name;
}
