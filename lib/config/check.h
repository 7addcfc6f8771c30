/* Checks a config as a whole, after each of its values has been parsed. */
#pragma once

#include "lib/config/checker.h"

/* Fills in defaults, and checks the rules that span keys and sections. */
int sr_config_complete(struct sr_config *config, enum sr_config_kind kind, struct sr_error *err);

/* Works out and checks the pools again, after a change to the known sizes. */
int sr_config_size_pools(struct sr_config *config, struct sr_error *err);

/* Refuses a mount with a flaw, what lint.h finds, and an admin that Azure would refuse. Not a part
 * of loading, which suspend needs in order to delete the VMs that there are. */
int sr_check_strictly(const struct sr_checker *checker);
