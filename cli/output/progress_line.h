/* One line on standard error that says how far long work has come. Only a terminal gets it. */
#pragma once

#include "lib/util/error.h"

/* Replaces the line, as in sr_progress_line_show("Deleting VMs: %zu of %zu", done, count). */
void sr_progress_line_show(const char *format, ...) SR_PRINTF(1);

/* Takes the line away. Call it before other output; main() does before an error. */
void sr_progress_line_clear(void);
