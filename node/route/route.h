/* Which way a run's files travel between this node and home: through the node's mount of home
 * (the mount route), or through ssh to sregion-receive (the stream route). */
#pragma once

#include "node/run/run.h"
#include "node/stream/link.h"

/* In the route's directory, once a login is on offer. */
#define SR_LOGIN_SOCKET "sregion-login"

/* Whether this node is in another region than home. */
bool sr_is_in_remote_region(const struct sr_config *config);

/* The stream route if it is set up and home is far away, else the mount route. */
struct sr_route sr_route_choose(const struct sr_config *config, const struct sr_run *run);

/* For a daemon that keeps one stream for the whole run. Cheap, and never touches home. */
bool sr_route_may_stream(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *why_not);
/* In a fresh child of root's, with the run's user selected: becomes the user, and runs the
 * receiver on descriptors 0 and 1. If it cannot, it prints one line that says why, and exits. */
_Noreturn void sr_route_become_stream(const struct sr_config *config, const struct sr_run *run);

/* Each can take the place of a stream route's `exec`. The first logs in for that route's later
 * use, and lasts until the second has run and nothing uses the login. */
void sr_route_offer_login(const void *context);
void sr_route_withdraw_login(const void *context);

/* Call once the mount has done the work. If the stream was meant to, says so, once in a run. */
void sr_route_report(const struct sr_config *config, const struct sr_run *run,
                     const struct sr_route *route);
