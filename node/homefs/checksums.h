/* Checksums of all that has been sent of a file. The spool no longer has those bytes, and neither
 * size nor time tells them from another's version of the same length.
 *
 * While a batch is being tried, home may have the old or the new bytes where it writes. So the
 * slot's checksums leave those places out until it has succeeded. */
#pragma once

#include "node/homefs/spooled.h"

/* Call the first before the slot names the batch as begun, the second for each of its writes, and
 * the third once home has them all. */
int sr_checksums_begin(struct sr_batch *batch);
void sr_checksums_add(struct sr_batch *batch, int64_t offset, const char *data, size_t length);
int sr_checksums_end(struct sr_batch *batch);

/* For a file that was sent in one piece. */
struct sr_checksums sr_checksums_of(const char *data, size_t length);

/* 1 if the batch's open file has the bytes that were sent before, and still has zeros in the holes
 * below `end` that the job is about to fill or cut off. Else 0, or an error of reading. */
int sr_checksums_match(const struct sr_batch *batch, const struct stat *status, int64_t end);
