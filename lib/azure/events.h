/* Scheduled Events, as a VM reads them from the metadata service. */
#pragma once

#include <time.h>

#include "lib/azure/http.h"
#include "lib/config/config.h"

/* Asks once. Returns 1 if this VM is about to be evicted, 0 if not, or -1. With 1, `due` is the
 * earliest time at which it goes. */
int sr_eviction_is_announced(struct sr_http *http, const struct sr_config *config, time_t *due,
                             struct sr_error *err);
