/* The shared mode: the job works directly in its directory on the node's mount of home, as on any
 * cluster. There is no tree, so there is nothing to prepare, mount or deliver. */
#include "node/workdir/mode.h"

const struct sr_mode sr_shared_mode = {.tree = NULL};
