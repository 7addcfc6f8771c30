/* Detects jumps of this host's clock. After a jump back, held output would seem older than the
 * VM that holds it, and so be taken for an earlier VM's. */
#pragma once

#include <stdint.h>

/* In seconds, each the sum of the jumps that went that way. */
struct sr_jumps {
    int64_t ahead; /* only a record in clock.json: such a jump needs no correction */
    int64_t back;
};

/* Compares the clock with one that never jumps, and that with the last caller's finding; logs a
 * new jump. Jumps count until none has been noticed for `memory` seconds, or the host reboots.
 * Waits as a task. */
struct sr_jumps sr_clock_jumps(const char *directory, int64_t memory);
