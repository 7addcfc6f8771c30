/* Sends and receives a file's contents over the wire, in as many messages as it takes. */
#pragma once

#include "node/stream/wire.h"

/* Sends the first `size` bytes of a file, without its holes. The caller's next message ends them.
 * Returns -1 with errno set if the file cannot be read. */
int sr_content_send(struct sr_wire *wire, int fd, int64_t size);

/* Fills an empty file, or drops the bytes if `fd` is -1. Returns the message after them. A failure
 * to write goes to *failure as an errno, and leaves the wire usable. */
const struct sr_message *sr_content_receive(struct sr_wire *wire, int fd, int64_t size,
                                            int *failure);

/* The same for stdio. Closing the first ends the bytes; a cut is a read error of the second. */
FILE *sr_content_writer(struct sr_wire *wire);
FILE *sr_content_reader(struct sr_wire *wire);
