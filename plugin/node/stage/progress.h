/* A sign of life from long work, for the process that supervises it. */
#pragma once

#include <stdatomic.h>

/* Where the signs are counted; NULL if nobody is watching. */
extern atomic_ulong *sr_progress_counter;

void sr_progress(void);

/* Like sr_file_lock(). The wait counts as progress, since the holder is supervised too. */
struct sr_error;
int sr_lock_patiently(const char *directory, const char *name, struct sr_error *err);
