/* A log of lines with a bounded size. Lines are appended to STEM.jsonl, which replaces
 * STEM.1.jsonl when it is full. Only the user who writes the files can read them. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"

/* For any number of processes at once; it waits for none of them. The line has no newline. */
int sr_rotating_log_append(const char *directory, const char *stem, int64_t full_bytes,
                           const char *line, struct sr_error *err);

typedef int sr_line_visitor(const char *line, void *context, struct sr_error *err);

/* Oldest first, until `visit` returns -1. A missing file is an empty one. A line may be torn. */
int sr_rotating_log_read(const char *directory, const char *stem, sr_line_visitor *visit,
                         void *context, struct sr_error *err);
