/* Closing and reopening pools on an admin's command, as `sregion close` and `sregion reopen` do. */
#pragma once

#include "lib/failover/closure.h"

/* Some of the pools, in some of their regions. */
struct sr_pool_selection {
    const struct sr_config *config;
    const struct sr_pool *pool; /* NULL for all */
    const char *region;         /* the same */
};

/* By names as people type them, each NULL for all. Fails with what there is to choose from. */
int sr_pool_selection_parse(const struct sr_config *config, const char *pool, const char *region,
                            struct sr_pool_selection *selection, struct sr_error *err);

struct sr_closing {
    time_t until;
    const char *reason;
    bool keeps_earlier; /* closures by hand that last as long */
};

/* These add a line for each pool and region that they have changed, also before a failure. */
int sr_admin_close(const struct sr_pool_selection *selection, const struct sr_closing *closing,
                   struct sr_strv *changes, struct sr_error *err);
int sr_admin_reopen(const struct sr_pool_selection *selection, struct sr_strv *changes,
                    struct sr_error *err);
