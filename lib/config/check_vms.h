/* Checks what a pool says about its VMs. */
#pragma once

#include "lib/config/checker.h"

/* Sizes a pool, and refuses VMs that Azure would refuse. */
int sr_check_pool_vms(const struct sr_checker *checker, struct sr_pool *pool);

/* Refuses what the name of the pool's size rules out. Not a part of loading, since the other pools
 * of such a config work. */
int sr_check_size_names(const struct sr_checker *checker, const struct sr_pool *pool);
