/* Bounds the memory that streams take on a host that nobody has set up for them. */
#pragma once

#include <stdbool.h>

/* With it, sregion-receive exits with EX_TEMPFAIL if there is no room. Otherwise it writes a NUL to
 * its standard error at once. */
#define SR_IF_ROOM_OPTION "--if-room"

/* For the rest of this process's life. */
bool sr_room_take(void);
