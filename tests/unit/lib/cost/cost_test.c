/* The usage ledger, and the reports and sums that follow from it. */
#include <fcntl.h>
#include <sys/time.h>

#include "lib/config/parse.h"
#include "lib/cost/cost_ledger.h"
#include "lib/cost/report.h"
#include "lib/cost/spending.h"
#include "lib/util/file.h"
#include "tests/unit/support/cost_support.h"

#define MARCH INT64_C(1772323200) /* 2026-03-01T00:00:00Z */
#define AT(hours) (MARCH + (time_t)((hours)*3600))
#define POOLS \
    POOL("htc", "Standard_F2s_v2", "price.a = 2") POOL("hpc", "Standard_D4_v5", "price = 10")

static struct sr_error err;

static struct sr_config *config_in(void **state)
{
    return priced_config(*state, "", "", POOLS);
}

/* It still exists if `ended` is 0. */
static void add_vm(const struct sr_config *config, const char *name, time_t began, time_t ready,
                   time_t ended)
{
    struct sr_node node;
    assert_true(sr_node_find(config, name, &node));
    struct sr_vm_life life = sr_vm_life_of(&node, began);
    sr_vm_life_price(&life, config, NULL);
    life.ready = ready;
    assert_int_equal(sr_vm_life_store(config, &life, &err), 0);
    life.ended = ended;
    assert_true(!ended || sr_vm_life_close(config, &life, &err) == 0);
}

static struct sr_job job_on(uint32_t id, char *nodes, unsigned cpus, time_t start, time_t end)
{
    return (struct sr_job){.id = id,
                           .uid = 1000 + id % 2,
                           .account = id < 3 ? "early" : "late",
                           .partition = "htc",
                           .nodes = nodes,
                           .node_count = 1,
                           .cpu_count = cpus,
                           .is_running = !end,
                           .start_time = start,
                           .end_time = end ?: AT(9999)};
}

static void take_sample(const struct sr_config *config, time_t now, const struct sr_job *jobs,
                        size_t count)
{
    SR_JOB_SAMPLE struct sr_job_sample sample = {.config = config, .now = now};
    assert_int_equal(sr_job_sample_load(&sample, &err), 0);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(sr_job_sample_note(&jobs[i], &sample, &err), 0);
    assert_int_equal(sr_job_sample_store(&sample, &err), 0);
}

/* Each row as "NAME/UID/JOB JOBS BOOT IDLE", in money. */
static void assert_report(const struct sr_config *config, enum sr_cost_key key, time_t from,
                          time_t to, const char *expected)
{
    SR_JOB_SAMPLE struct sr_job_sample sample = {.config = config, .now = AT(100)};
    SR_COST_REPORT struct sr_cost_report report = {.key = key, .from = from, .to = to};
    SR_FREE char *text = strdup("");
    assert_int_equal(sr_job_sample_load(&sample, &err), 0);
    assert_int_equal(sr_cost_report_make(&report, &sample, &err), 0);
    for (size_t i = 0; i < sr_cost_report_count(&report); i++) {
        const struct sr_cost_row copy = sr_cost_report_row(&report, i), *row = &copy;
        sr_append(&text, "%s%s/%u/%u %g %g %g", i ? ", " : "", row->name, row->uid, row->job,
                  row->cost[SR_COST_JOBS], row->cost[SR_COST_BOOT], row->cost[SR_COST_IDLE]);
        if (row->unpriced_seconds)
            sr_append(&text, " +%gh", row->unpriced_seconds / 3600);
    }
    assert_string_equal(text, expected);
}

static void jobs_share_a_vm_by_their_cpus_and_all_rows_add_up(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    add_vm(config, "htc-a-1", AT(0), AT(1), AT(10));
    add_vm(config, "hpc-b-1", AT(0), AT(0.5), AT(4));
    add_vm(config, "hpc-b-2", AT(0), AT(0.5), AT(4));
    add_vm(config, "hpc-b-1", AT(20), 0, AT(21));
    const struct sr_job jobs[] = {job_on(1, "htc-a-1", 1, AT(1), AT(5)),
                                  job_on(2, "htc-a-1", 3, AT(3), AT(7)),
                                  job_on(3, "hpc-b-[1-2]", 8, AT(1), AT(3)),
                                  job_on(4, "hpc-b-1", 8, AT(20), AT(20.5)), /* never began */
                                  job_on(5, "premises1", 8, AT(1), AT(3))};
    take_sample(config, AT(30), jobs, SR_COUNT(jobs));
    assert_report(config, SR_COST_BY_REGION, 0, AT(99), "b/0/0 40 20 30, a/0/0 12 2 6");
    assert_report(config, SR_COST_BY_POOL, 0, AT(99), "hpc/0/0 40 20 30, htc/0/0 12 2 6");
    assert_report(config, SR_COST_BY_USER, 0, AT(99),
                  "/1001/0 45 0 0, /1000/0 7 0 0, /0/0 0 22 36");
    assert_report(config, SR_COST_BY_ACCOUNT, 0, AT(99),
                  "late/0/0 40 0 0, early/0/0 12 0 0, /0/0 0 22 36");
    assert_report(config, SR_COST_BY_JOB, 0, AT(99),
                  "late/1001/3 40 0 0, early/1000/2 7 0 0, early/1001/1 5 0 0, /0/0 0 22 36");
    assert_report(config, SR_COST_BY_JOB, AT(4), AT(8),
                  "early/1000/2 5.5 0 0, early/1001/1 0.5 0 0, /0/0 0 0 2");
}

static void a_vm_and_a_job_that_span_months_are_split_between_them(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    add_vm(config, "htc-a-1", AT(-5), AT(-4), AT(3));
    add_vm(config, "htc-a-2", AT(-1), AT(-1), 0);
    take_sample(config, AT(9), (struct sr_job[]){job_on(1, "htc-a-1", 1, AT(-3), AT(2))}, 1);
    assert_report(config, SR_COST_BY_POOL, AT(-50), AT(0), "htc/0/0 6 2 4");
    assert_report(config, SR_COST_BY_POOL, AT(0), AT(999), "htc/0/0 4 0 202");
    assert_report(config, SR_COST_BY_POOL, AT(-50), AT(999), "htc/0/0 10 2 206");
}

static void a_missing_price_shows_and_a_later_one_fills_in(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    add_vm(config, "htc-a-1", AT(0), AT(0), AT(1));
    add_vm(config, "htc-b-1", AT(0), AT(0), AT(3));
    assert_report(config, SR_COST_BY_REGION, 0, AT(99), "a/0/0 0 0 2, b/0/0 0 0 0 +3h");
    SR_CONFIG struct sr_config *later =
        priced_config(*state, "", "", POOL("htc", "Standard_F2s_v2", "price = 5"));
    assert_report(later, SR_COST_BY_REGION, 0, AT(99), "b/0/0 0 0 15, a/0/0 0 0 2");
    SR_CONFIG struct sr_config *other =
        priced_config(*state, "currency = JPY", "", POOL("htc", "Standard_F4s_v2", "price = 5"));
    assert_report(other, SR_COST_BY_POOL, 0, AT(99), "htc/0/0 0 0 0 +4h");
}

static void each_run_is_recorded_once_however_slurm_shows_it(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    add_vm(config, "htc-a-1", AT(0), AT(0), AT(10));
    add_vm(config, "htc-a-2", AT(0), AT(0), AT(10));
    struct sr_job job = job_on(1, "htc-a-[1-2]", 1, AT(0.5), 0);
    job.is_configuring = true;
    take_sample(config, AT(0.7), &job, 1);
    job = job_on(1, "htc-a-[1-2]", 1, AT(1), 0);
    take_sample(config, AT(1.5), &job, 1);
    assert_report(config, SR_COST_BY_POOL, 0, AT(99), "htc/0/0 2 0 38");
    job = job_on(1, "htc-a-[1-2]", 1, AT(3), 0);
    job.submit_time = AT(2); /* requeued */
    take_sample(config, AT(3.5), &job, 1);
    job = job_on(1, "htc-a-2", 1, AT(3), AT(4));
    job.is_completing = true;
    take_sample(config, AT(4.5), &job, 1);
    job = job_on(1, "htc-a-[1-2]", 1, AT(3), AT(4));
    take_sample(config, AT(5), &job, 1);
    take_sample(config, AT(6), &job, 1);
    job = job_on(2, "htc-a-1", 1, AT(6), 0);
    job.partition = "sregion-held";
    take_sample(config, AT(7), &job, 1);
    assert_report(config, SR_COST_BY_JOB, 0, AT(99), "early/1001/1 8 0 0, /0/0 0 0 32");
    SR_FREE char *path = sr_cost_ledger_path(config, "jobs-2026-03.jsonl");
    SR_FREE char *text = sr_file_read(path, 9999, NULL, &err);
    assert_ptr_equal(strchr(strchr(text, '\n') + 1, '\n'), text + strlen(text) - 1);
}

static void append(const struct sr_config *config, const char *name, const char *text)
{
    SR_FREE char *path = sr_cost_ledger_path(config, name);
    SR_FREE char *json = with_quotes(text);
    SR_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert_int_equal(sr_write_all(fd, json, strlen(json)), 0);
}

static void what_a_crash_or_a_later_version_leaves_changes_no_figure(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    const char *job =
        "{'job':1,'nodes':'htc-a-1','start':1772326800,'end':1772330400,'format':1}\n";
    add_vm(config, "htc-a-1", AT(0), AT(1), AT(3));
    append(config, "vms-2026-03.jsonl", "{'node':'x','began':1,'format':2}\n[]\n{'node':'ht");
    add_vm(config, "htc-a-1", AT(0), AT(1), AT(4));
    add_vm(config, "htc-a-1", AT(0), AT(1), 0);
    add_vm(config, "hpc-a-1", AT(0), AT(0), AT(1));
    append(config, "jobs-2026-03.jsonl", job);
    append(config, "jobs-2026-03.jsonl", job);
    append(config, "jobs-2026-03.jsonl",
           "{'job':2,'nodes':'htc-a-1','start':1772326800,'end':1772330400,'format':1}\n");
    assert_report(config, SR_COST_BY_JOB, 0, AT(99), "/0/1 1 0 0, /0/2 1 0 0, /0/0 0 2 12");
}

/* The file of the month that is so many after March, last written in month `written`. */
static void add_month(const struct sr_config *config, int offset, int written)
{
    char name[32];
    time_t month = sr_month_start(MARCH, offset);
    strftime(name, sizeof(name), "vms-%Y-%m.jsonl", gmtime(&month));
    SR_FREE char *path = sr_cost_ledger_path(config, name);
    const struct timeval time = {.tv_sec = sr_month_start(MARCH, written) + 86400};
    assert_int_equal(sr_cost_ledger_add(config, SR_COST_LEDGER_VMS, "{}\n", month, month + 1, &err),
                     0);
    assert_int_equal(utimes(path, (struct timeval[]){time, time}), 0);
}

static bool has_file(const struct sr_config *config, const char *name)
{
    SR_FREE char *path = sr_cost_ledger_path(config, name);
    return access(path, F_OK) == 0;
}

static void a_clock_that_jumps_ahead_costs_the_oldest_month_at_most(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    for (int offset = -13; offset <= 24; offset++)
        add_month(config, offset, offset <= 0 ? offset : 24);
    assert_int_equal(sr_cost_ledger_prune(config, sr_month_start(MARCH, 24) + 86400, &err), 0);
    assert_false(has_file(config, "vms-2025-02.jsonl"));
    assert_true(has_file(config, "vms-2025-03.jsonl"));
    assert_int_equal(sr_cost_ledger_prune(config, AT(48), &err), 0);
    assert_true(has_file(config, "vms-2025-03.jsonl"));
}

static void the_ledger_is_bounded_in_age_and_size(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    static const char *const names[] = {"vms-2025-01.jsonl", "jobs-2025-01.jsonl",
                                        "vms-2025-02.jsonl", "vms-2024-01.jsonl.copy"};
    add_vm(config, "htc-a-1", AT(0), AT(1), AT(3));
    for (size_t i = 0; i < SR_COUNT(names); i++)
        append(config, names[i], "\n");
    for (int offset = -14; offset < 0; offset++)
        add_month(config, offset, offset);
    assert_int_equal(sr_cost_ledger_prune(config, AT(1), &err), 0);
    for (size_t i = 0; i < SR_COUNT(names); i++)
        assert_int_equal(has_file(config, names[i]), i >= 2);
    SR_FREE char *full = sr_cost_ledger_path(config, "vms-2026-03.jsonl");
    assert_int_equal(truncate(full, SR_COST_LEDGER_FILE_BYTES), 0);
    assert_int_equal(sr_cost_ledger_add(config, SR_COST_LEDGER_VMS, "{}\n", AT(0), AT(1), &err),
                     -1);
    assert_has(err.text, "its limit of 256 MiB");
}

static void assert_spending(const struct sr_config *config, time_t now, double rate, double spent)
{
    SR_SPENDING struct sr_spending spending = {0};
    assert_int_equal(sr_spending_load(config, now, &spending, &err), 0);
    assert_near(spending.per_hour, rate);
    assert_near(spending.this_month, spent);
    assert_int_equal(sr_spending_store(config, &spending, &err), 0);
}

static void the_months_sum_goes_on_from_the_stored_one_and_begins_anew(void **state)
{
    SR_CONFIG struct sr_config *config = config_in(state);
    assert_spending(config, AT(-9), 0, 0);
    add_vm(config, "htc-a-1", AT(-2), 0, AT(1));
    add_vm(config, "hpc-a-1", AT(-2), 0, 0);
    assert_spending(config, AT(2), 10, 22);
    assert_spending(config, AT(3), 10, 32);
    add_vm(config, "htc-a-1", AT(2), 0, AT(4));
    add_vm(config, "htc-a-1", AT(2), 0, 0); /* as just before its file is removed */
    assert_spending(config, AT(4), 10, 46);
    add_vm(config, "htc-a-1", AT(2), 0, AT(4));
    assert_spending(config, AT(31 * 24 + 1), 10, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_DIRECTORY(jobs_share_a_vm_by_their_cpus_and_all_rows_add_up),
        IN_DIRECTORY(a_vm_and_a_job_that_span_months_are_split_between_them),
        IN_DIRECTORY(a_missing_price_shows_and_a_later_one_fills_in),
        IN_DIRECTORY(each_run_is_recorded_once_however_slurm_shows_it),
        IN_DIRECTORY(what_a_crash_or_a_later_version_leaves_changes_no_figure),
        IN_DIRECTORY(a_clock_that_jumps_ahead_costs_the_oldest_month_at_most),
        IN_DIRECTORY(the_ledger_is_bounded_in_age_and_size),
        IN_DIRECTORY(the_months_sum_goes_on_from_the_stored_one_and_begins_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
