/* Keeps many reads of a file at home on their way at once. Left to itself, an NFS client has 128
 * KiB on its way, which is 2 MB a second at 60 ms. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

/* All zeroes is the start. */
struct sr_read_ahead {
    atomic_llong run_start; /* of the reads that have followed each other */
    atomic_llong read_up_to;
    atomic_llong asked_up_to;
};

/* Call before each read. The longer the reads have followed each other, the more is asked for. */
void sr_read_ahead(struct sr_read_ahead *state, int fd, off_t offset, size_t length);
