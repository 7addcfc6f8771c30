/* Gauges, gathered as JSON and printed in Prometheus's text format. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/json.h"

/* Start with zeroes. Printing reports a lack of memory. */
struct sr_metrics {
    cJSON *json;
    cJSON *samples; /* of the metric that was begun last */
    bool out_of_memory;
};

/* `name` lacks the prefix sregion_, and `help` is one line. */
void sr_metrics_begin(struct sr_metrics *metrics, const char *name, const char *help);

/* Adds a sample to that metric. `labels` are names and values in turn, up to a NULL name. */
void sr_metrics_put(struct sr_metrics *metrics, double value, const char *const *labels);
#define sr_metrics_add(metrics, value, ...) \
    sr_metrics_put(metrics, (double)(value), (const char *const[]){__VA_ARGS__, NULL})

/* Both print to standard output. */
int sr_metrics_print_text(const struct sr_metrics *metrics, struct sr_error *err);
int sr_metrics_print_json(const struct sr_metrics *metrics, struct sr_error *err);

void sr_metrics_clear(struct sr_metrics *metrics);
#define SR_METRICS SR_CLEANUP(sr_metrics_clear)
