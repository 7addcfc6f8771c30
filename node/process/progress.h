/* Lets long work report that it is still making progress, so that the process that supervises it
 * (supervise.h) can tell slow work from a hung file server. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "lib/util/error.h"

/* Where progress is counted; NULL if nobody is watching. */
extern atomic_ulong *sr_progress_counter;
/* Until when, by sr_now_ms(), none is needed; NULL likewise. */
extern atomic_llong *sr_progress_grace_until;

void sr_progress(void);

/* For a call that has a deadline of its own and reports nothing: counts the next `milliseconds` as
 * progress. 0 ends that early. */
void sr_progress_for(int64_t milliseconds);

/* Waits for the lock of DIRECTORY/NAME.lock, which lasts until the returned descriptor is closed.
 * The wait counts as progress, since the holder is supervised too. */
int sr_progress_lock(const char *directory, const char *name, struct sr_error *err);
