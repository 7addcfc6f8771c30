/* Copying and comparing the bytes of open files. Each function returns -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Copies the first `size` bytes to an empty file. Holes stay holes. */
int sr_copy_content(int from, int to, int64_t size);

/* Adds a range of `from` to a file in append mode. Each write ends with a line, so that
 * another writer's lines never land in the middle of one. */
int sr_copy_range(int from, int64_t offset, int64_t length, int to);

/* The length of those of sr_copy_range()'s writes that fit whole in `limit` bytes. */
int64_t sr_whole_writes(int from, int64_t offset, int64_t length, int64_t limit);

/* How many bytes are the same from the two offsets on, up to `length`. */
int64_t sr_common_length(int a, int64_t a_offset, int b, int64_t b_offset, int64_t length);

/* Whether `file` has nothing from `at` on but some of this range of `source`, perhaps with holes,
 * as a failed write leaves it. */
bool sr_ends_with_part_of(int file, int64_t at, int source, int64_t offset, int64_t length);
