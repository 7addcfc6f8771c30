/* Asks DNS itself, and never the hosts file, what the cluster's names resolve to. */
#pragma once

#include <netinet/in.h>

#include "lib/config/config.h"

struct sr_resolver;

enum sr_dns_answer {
    SR_DNS_RIGHT,   /* that address and no other */
    SR_DNS_WRONG,   /* some other address */
    SR_DNS_MISSING, /* no such name */
    SR_DNS_SILENT,  /* no usable answer */
};

/* Uses dns_server, else resolv.conf. The config must outlive the resolver. */
struct sr_resolver *sr_resolver_new(const struct sr_config *config, struct sr_error *err);
void sr_resolver_free(struct sr_resolver *resolver);
SR_DEFINE_CLEANUP(sr_resolver_freep, struct sr_resolver *, sr_resolver_free)
#define SR_RESOLVER SR_CLEANUP(sr_resolver_freep)

/* Compares the node's name in the zone with its address. Waits as a task, for a few seconds. */
enum sr_dns_answer sr_resolver_check(struct sr_resolver *resolver, const char *node,
                                     const char *address);

/* An address of a name that has its domain. False if there is none. */
bool sr_resolver_find(struct sr_resolver *resolver, const char *name, struct in_addr *address);

/* SR_DNS_RIGHT if the server has the zone, whatever is in it. */
enum sr_dns_answer sr_resolver_find_zone(struct sr_resolver *resolver);
