/* How a check refuses a config: with a message that names the file, the line and the section. */
#pragma once

#include "lib/config/config.h"

struct sr_checker {
    struct sr_config *config;
    struct sr_error *err;
};

/* Blames the key's line, or the section's where the key is absent or NULL. Returns -1. */
int sr_refuse(const struct sr_checker *checker, const struct sr_section *section, const char *key,
              const char *format, ...) SR_PRINTF(4);

/* The name under which a region's value was set, for the blame. */
const char *sr_key_in(const struct sr_pool *pool, const char *key, const char *region);
