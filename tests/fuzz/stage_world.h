/* A job's directories in the scratch directory, beside others that no input may change. */
#pragma once

#include "node/stage/deliver.h"

enum { USER = 4242 };

struct world {
    struct sr_delivery_plan plan;
    struct sr_delivery_totals totals;
    char *bystanders; /* as they were */
};

/* Home and the job's tree each get a few files. Call as root. */
void world_begin(struct world *world);

/* Checks that nothing outside home, the tree and the job's state has changed, and that nothing in
 * the first two lends the user the rights of another. */
void world_end(struct world *world);
#define WORLD SR_CLEANUP(world_end)
