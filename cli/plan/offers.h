/* Checks the pools against the VM sizes that their regions offer, before Slurm's files are written.
 * */
#pragma once

#include "lib/config/config.h"

/* Refuses a pool that asks for what its size does not offer in one of its regions, and sizes the
 * others by the lists. Regions whose list cannot be had within seconds pass, with one warning on
 * standard error. */
int sr_check_offers(struct sr_config *config, bool is_offline, struct sr_error *err);
