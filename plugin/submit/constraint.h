/* Joins a user's --constraint with the regions where the job may run. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* A constraint that holds on the nodes where `own` holds, all in one of the regions, which are
 * tried in order. `own` may be NULL. *min_nodes is raised to what its node counts ask for. */
char *sr_constraint_with_regions(const char *own, const struct sr_strv *regions,
                                 uint32_t *min_nodes, struct sr_error *err);

/* Adds the features that a constraint names, in its order. */
int sr_constraint_features(const char *constraint, struct sr_strv *features);
