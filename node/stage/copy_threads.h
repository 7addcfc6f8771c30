/* Works on many files at once, in copy threads. They mostly wait for a file server, so their
 * number does not depend on the cores. */
#pragma once

#include <stddef.h>

#include "lib/util/error.h"

enum { SR_MAX_COPY_THREADS = 64 };

typedef int sr_thread_work(size_t index, void *context, struct sr_error *err);

/* Calls `work` for each index below `count`, lowest first, in at most `width` copy threads. Each
 * copy thread starts with the caller's identity. After a failure no more work begins. */
int sr_copy_threads_run(size_t count, size_t width, sr_thread_work *work, void *context,
                        struct sr_error *err);
