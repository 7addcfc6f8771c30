/* Which way a run's files travel between this node and home: through the node's mount of home
 * (the mount route), or through ssh to sregion-receive (the stream route). */
#pragma once

#include "node/run/run.h"
#include "node/stream/link.h"

/* In the route's directory, once a login is on offer. */
#define SR_LOGIN_SOCKET "sregion-login"

/* Whether this node is in another region than home. */
bool sr_is_in_remote_region(const struct sr_config *config);

/* Whether the path is on a share of which the stream's host has another copy, or none. The receiver
 * cannot tell, since a replica may have the same inode numbers. */
bool sr_is_on_other_copy(const struct sr_config *config, const char *path);

/* Whether home is far away and there is a host to try. Cheap, and never touches home. */
bool sr_route_may_stream(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *why_not);

/* The stream route if it may be used, else the mount route. */
struct sr_route sr_route_choose(const struct sr_config *config, const struct sr_run *run);

/* Adds the command of sregion-connect. A daemon that keeps one stream for the whole run uses it for
 * a named host too: such streams last, and jobs open theirs together, so they need its turns. */
int sr_route_list_connect(const struct sr_config *config, struct sr_strv *argv);

/* Each can take the place of `exec` in the route to a named host. The first logs in for that
 * route's later use, and lasts until the second has run and nothing uses the login. */
void sr_route_offer_login(const void *context);
void sr_route_withdraw_login(const void *context);

/* Call once the work is done. If the mount did it for a stream that failed, that is logged, once
 * in a run. The user is told only if the admin has named the host. */
void sr_route_report(const struct sr_config *config, const struct sr_run *run,
                     const struct sr_route *route);

/* For `sregion why`, as "by the stream to head". It knows of the passes that were reported.
 * `why_not` may be empty. */
char *sr_route_describe(const struct sr_config *config, const struct sr_run *run, bool has_streamed,
                        const char *why_not);
