/* A large file among small ones bypasses the stream, since ssh moves only 2 MiB in a round trip.
 * The receiver makes an empty file at home, the node fills it through its mount, and the receiver
 * gives it its name in turn. */
#pragma once

#include "node/stream/wire.h"

/* Above this, the mount's speed makes up for the round trips that the stream waits for it. */
enum { SR_BYPASS_SIZE = 32 << 20 };

/* The node's side, in the place of sr_content_send(), which it falls back on. Writes as the user.
 */
int sr_bypass_send(struct sr_wire *wire, const char *destination, int local, int64_t size);

/* The receiver's side, in the place of sr_content_receive(). `path` leads from the destination to
 * the empty file that `fd` has open. With an `fd` of -1 the bytes are not wanted. */
const struct sr_message *sr_bypass_receive(struct sr_wire *wire, int fd, const char *path,
                                           int64_t size, int *failure);
