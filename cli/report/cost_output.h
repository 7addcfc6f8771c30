/* The three forms of sregion cost's report, to standard output. */
#pragma once

#include "lib/cost/report.h"

extern const char *const sr_cost_key_names[];

int sr_cost_print_table(const struct sr_cost_report *report, const char *currency,
                        struct sr_error *err);
int sr_cost_print_json(const struct sr_cost_report *report, const char *currency,
                       struct sr_error *err);
int sr_cost_print_csv(const struct sr_cost_report *report, const char *currency,
                      struct sr_error *err);
