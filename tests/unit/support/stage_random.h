/* Seeded random work on a tree, done as the user. */
#pragma once

#include <stdint.h>

void seed_random(uint64_t seed);
unsigned random_below(unsigned limit);

/* Does `count` operations in `tree`, and the same in `twin` unless that is NULL. Some fail, as for
 * want of rights, and then must fail in both. Whatever is written differs from all else. */
void work_randomly(const char *tree, const char *twin, int count);

/* Fills a tree as a home. It gets no hard links, which an overlay would break. */
void fill_randomly(const char *tree, const char *twin);
