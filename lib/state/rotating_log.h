/* Lines in the state directory that take bounded room: STEM.jsonl, which when it is full takes the
 * place of STEM.1.jsonl. Only the user who writes them can read them. */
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
