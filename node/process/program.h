/* The part of main() that sregion-node and sregion-step have in common. */
#pragma once

#include "lib/util/error.h"

#define SR_NODE_LOG "/var/log/sregion-node.log"

/* Runs `dispatch` on the words after the program's name, as root only, and logs its failure.
 * Returns the exit status. */
int sr_node_main(const char *name, const char *usage, char **argv,
                 int (*dispatch)(char **words, struct sr_error *err));
