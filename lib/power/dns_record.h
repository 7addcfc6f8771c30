/* A node's DNS record. A live node's name resolves to its address, and a stopped node's does not
 * resolve. */
#pragma once

#include "lib/power/context.h"

/* These log their failures. */
int sr_power_dns_publish(struct sr_power_node *node);
int sr_power_dns_withdraw(struct sr_power_node *node);

/* Only if its record has that address, which is another VM's. So this needs no lock. */
int sr_power_dns_withdraw_from(const struct sr_power_node *node, const char *address);
