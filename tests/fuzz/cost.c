/* The usage ledger and the stored prices. An input has a part for each of the files. */
#include <math.h>

#include "lib/cost/report.h"
#include "lib/cost/spending.h"
#include "tests/fuzz/fakes.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/target.h"

static bool is_amount(double value)
{
    return isfinite(value) && value >= 0;
}

static bool is_close(double a, double b)
{
    return fabs(a - b) <= 1e-3 + 1e-6 * fabs(a);
}

/* However the time is shared out, the rows add up, and to the same total. */
static void check_reports(const struct sr_job_sample *sample)
{
    struct sr_error err;
    double seconds = 0;
    for (enum sr_cost_key key = SR_COST_BY_REGION; key <= SR_COST_BY_JOB; key += 2) {
        SR_COST_REPORT struct sr_cost_report report = {
            .key = key, .from = START_TIME - 86400, .to = START_TIME};
        double rows = 0;
        CHECK(sr_cost_report_make(&report, sample, &err) == 0);
        for (size_t i = 0; i < sr_cost_report_count(&report); i++) {
            const struct sr_cost_row row = sr_cost_report_row(&report, i);
            rows += sr_cost_sum(row.cost);
        }
        CHECK(is_amount(rows) && is_close(rows, sr_cost_sum(report.total.cost)));
        CHECK(key == SR_COST_BY_REGION || is_close(seconds, sr_cost_sum(report.total.seconds)));
        seconds = sr_cost_sum(report.total.seconds);
    }
}

/* The stored sum stands exactly for what it saves reading. */
static void check_spending(const struct sr_config *config)
{
    struct sr_error err;
    SR_SPENDING struct sr_spending first = {0};
    SR_SPENDING struct sr_spending second = {0};
    CHECK(sr_spending_load(config, START_TIME, &first, &err) == 0);
    CHECK(is_amount(first.per_hour) && is_amount(first.this_month));
    CHECK(sr_spending_store(config, &first, &err) == 0);
    CHECK(sr_spending_load(config, START_TIME, &second, &err) == 0);
    CHECK(is_close(first.closed, second.closed));
}

void fuzz_cost(char *text, size_t length)
{
    static const char *const files[] = {"usage/vms-2030-03.jsonl",
                                        "usage/jobs-2030-03.jsonl",
                                        "usage/open/htc-eastus-1",
                                        "usage/sample.jsonl",
                                        SR_PRICES_FILE,
                                        "usage/sum.json",
                                        NULL};
    struct sr_error err;
    SR_JOB_SAMPLE struct sr_job_sample sample = {.config = sample_config(), .now = START_TIME};
    scratch_write_parts(files, text, length);
    CHECK(sr_job_sample_load(&sample, &err) == 0);
    check_reports(&sample);
    check_spending(sample.config);
    CHECK(sr_job_sample_store(&sample, &err) == 0);
}
