/* Whether a batch that was killed or refused has made its file at home what it is. The contents
 * decide, since the kernel goes on sending what a killed daemon has written. */
#pragma once

#include "node/homefs/spooled.h"

/* How long after a write was begun home may still stamp it. */
#define SR_OWN_WRITE_NANOSECONDS INT64_C(2000000000)

bool sr_has_unfinished_attempt(const struct sr_batch *batch);

/* In unsent changes, or 0; call it with the daemon's lock. The slot has only the attempt's count of
 * bytes. Changes without data may have followed those, also some that the present batch lacks. */
size_t sr_attempt_length(const struct sr_batch *batch);

/* Whether the file's last change is early enough to be that attempt's. */
bool sr_changed_with_attempt(const struct sr_batch *batch, const struct stat *status);

/* 1 if some or all of that attempt's writes, in any order, explain the batch's open file. Else 0,
 * or an error if it could not be read. */
int sr_is_from_attempt(const struct sr_batch *batch, const struct stat *status);
