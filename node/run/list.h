/* The runs that this node has a state directory for. */
#pragma once

#include "lib/util/strv.h"

/* Adds the paths of those in SR_RUNS_DIR or SR_HELD_DIR. A run moves from the first to the second,
 * so whoever wants all of them lists in that order. */
void sr_list_runs(const char *directory, struct sr_strv *paths);

/* Whether any job's files may be on this node. */
bool sr_has_runs(void);
bool sr_has_held_runs(void);
