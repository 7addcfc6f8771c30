/* Fetches the price lists that are due, in a child process that has a time limit. */
#include "lib/cost/refresh.h"

#include <sys/wait.h>

#include "lib/cloud/cloud.h"
#include "lib/cloud/price_list.h"
#include "lib/cost/prices.h"
#include "lib/state/lock.h"
#include "lib/util/log.h"
#include "lib/util/signals.h"
#include "lib/util/task.h"

struct refresh {
    const struct sr_config *config;
    struct sr_cloud *cloud;
    struct sr_prices prices;
};

static bool is_due(const struct sr_config *config, const struct sr_prices *prices,
                   const char *region, struct sr_strv *sizes)
{
    return sr_prices_wanted(config, region, sizes) == 0 &&
           sr_prices_are_due(prices, region, sizes, time(NULL));
}

static bool is_any_due(const struct sr_config *config)
{
    SR_PRICES struct sr_prices prices = {0};
    sr_prices_load(config, &prices);
    for (size_t i = 0; i < config->region_count; i++) {
        SR_STRV struct sr_strv sizes = {0};
        if (is_due(config, &prices, config->regions[i].section.name, &sizes))
            return true;
    }
    return false;
}

/* The try is stored first, since time may run out at any point. */
static int read_region(struct refresh *refresh, const struct sr_price_query *query,
                       struct sr_error *err)
{
    struct sr_outcome outcome = {0};
    struct sr_prices *prices = &refresh->prices;
    if (sr_prices_note_try(prices, query->region, "the price list is slow to answer", time(NULL)) <
        0)
        return sr_fail_memory(err);
    if (sr_prices_store(refresh->config, prices, err) < 0)
        return -1;
    struct cJSON *sizes = sr_cloud_prices_read(refresh->cloud, query, &outcome);
    if ((sizes ? sr_prices_note_list(prices, query->region, sizes, time(NULL))
               : sr_prices_note_try(prices, query->region, outcome.error.text, time(NULL))) < 0)
        return sr_fail_memory(err);
    if (sr_prices_store(refresh->config, prices, err) < 0)
        return -1;
    return sizes ? 0 : sr_fail(err, "%s", outcome.error.text);
}

static void refresh_region(size_t index, void *context)
{
    struct sr_error err;
    struct refresh *refresh = context;
    const struct sr_config *config = refresh->config;
    SR_STRV struct sr_strv sizes = {0};
    const struct sr_price_query query = {.endpoint = sr_prices_endpoint(config),
                                         .region = config->regions[index].section.name,
                                         .currency = config->cluster.currency,
                                         .sizes = &sizes};
    if (is_due(config, &refresh->prices, query.region, &sizes) &&
        read_region(refresh, &query, &err) < 0)
        sr_log(LOG_WARNING, "region=%s: cannot read its prices: %s", query.region, err.text);
}

static int refresh_all(const struct sr_config *config, struct sr_error *err)
{
    struct refresh refresh = {.config = config};
    SR_CLOSE int lock = sr_state_open_file(config->cluster.state_dir, "prices.lock", err);
    if (lock < 0 || !(refresh.cloud = sr_cloud_open(config, err)))
        return -1;
    sr_lock_wait(lock, 0, SR_FOREVER);
    sr_prices_load(config, &refresh.prices);
    int result = sr_tasks_run(config->region_count, refresh_region, &refresh, err);
    sr_prices_clear(&refresh.prices);
    sr_cloud_close(refresh.cloud);
    return result;
}

/* In a process of its own, since only a signal ends a name look-up or a slow transfer on time. */
void sr_prices_refresh(const struct sr_config *config, unsigned seconds)
{
    struct sr_error err;
    int status = 0;
    if (!sr_prices_endpoint(config) || !is_any_due(config))
        return;
    pid_t child = fork();
    if (child == 0) {
        sr_limit_lifetime(seconds);
        if (refresh_all(config, &err) < 0)
            sr_log(LOG_WARNING, "cannot read prices: %s", err.text);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        sr_log(LOG_WARNING, "cannot read prices: %m");
    else if (WIFSIGNALED(status))
        sr_log(LOG_WARNING, "the price list was not read to its end within %u s", seconds);
}
