/* One side of the staging stream as text, so that seeds are legible and changes to them keep the
 * framing. A line is a message: its verb and numbers, and after a tab its body. In a body, a tab
 * stands for a NUL. */
#pragma once

#include "node/stream/wire.h"

/* Makes each tab a NUL. */
void tabs_to_nuls(char *text, size_t length);

/* A wire that receives what is in the file, and sends into nothing. It keeps using `fd`. */
struct sr_wire *wire_from(int fd);

/* A file, at its start, with the script's messages as they travel. */
int script_encode(char *script);

int memory_file(const char *data, size_t length);
