/* Numbers as people write them. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"

#define SR_MIB (INT64_C(1) << 20)
#define SR_GIB (INT64_C(1) << 30)

/* Digits only. */
int sr_parse_count(const char *text, int64_t *count, struct sr_error *err);

/* "90s", "5m", "2h" or "7d", in seconds. Slurm means minutes and seconds by turns when the unit
 * is left out, so here it is required. */
int sr_parse_duration(const char *text, int64_t *seconds, struct sr_error *err);

/* "512M", "4G" or "1T", also as "4GB" or "4 GiB", in bytes. Units are powers of 1024. */
int sr_parse_size(const char *text, int64_t *bytes, struct sr_error *err);
