/* The bytes of open files. Each returns -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Copies the first `size` bytes to an empty file. Holes stay holes. */
int sr_copy_content(int from, int to, int64_t size);

/* Adds a range of `from` to a file in append mode. */
int sr_copy_range(int from, int64_t offset, int64_t length, int to);

/* How many bytes are the same from the two offsets on, up to `length`. */
int64_t sr_common_length(int a, int64_t a_offset, int b, int64_t b_offset, int64_t length);
