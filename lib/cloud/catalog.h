/* The VM sizes of each region, for an interactive command: from the state directory, or from the
 * cloud within a fixed time. */
#pragma once

#include "lib/cloud/sizes.h"

enum { SR_CATALOG_MAX_AGE_SECONDS = 24 * 3600 };

struct sr_catalog_entry {
    const char *region;
    struct sr_sizes sizes; /* empty if they are not known */
    bool is_wanted;        /* from the cloud */
    struct sr_error error; /* why the cloud did not give them */
};

/* False if the stored list is missing, damaged, too old, or another subscription's. */
bool sr_catalog_load(const struct sr_config *config, struct sr_catalog_entry *entry, time_t now);

/* Asks for all wanted lists at once, and stores those that come if the caller may write there.
 * Where none comes the entry keeps its list. Fails only if it could not ask. Forks. */
int sr_catalog_refresh(const struct sr_config *config, struct sr_catalog_entry *entries,
                       size_t count, unsigned seconds, struct sr_error *err);
