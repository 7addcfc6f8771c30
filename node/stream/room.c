/* Counts the receivers on this host, and those of each user. */
#include "node/stream/room.h"

#include <stdint.h>
#include <sys/param.h>

#include "lib/util/cleanup.h"
#include "lib/util/text.h"
#include "lib/util/units.h"
#include "node/process/slots.h"

/* With its sshd processes a stream needs some 10 MB, so all together need under a tenth. */
#define MEMORY_PER_STREAM (128 * SR_MIB)

enum { LEAST_STREAMS = 8, MOST_STREAMS = 256 };

bool sr_room_take(void)
{
    int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int streams = (int)MIN(MAX(memory / MEMORY_PER_STREAM, LEAST_STREAMS), MOST_STREAMS);
    SR_FREE char *own = sr_format("sregion-receive/user/%u", getuid());
    return own && sr_slot_take(own, streams / 2) >= 0 &&
           sr_slot_take("sregion-receive", streams) >= 0;
}
