#include "tests/unit/support/cloud_support.h"

#include <sys/stat.h>

#include "lib/state/bucket.h"
#include "lib/state/lock.h"
#include "lib/state/shared.h"
#include "lib/util/file.h"

static const struct sr_rate rate = {.burst = 200, .interval_ms = 100};
static char directory[] = "/tmp/sregion-state-test.XXXXXX";

static int enter_directory(void **state)
{
    (void)state;
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static int leave_directory(void **state)
{
    (void)state;
    unlink("file");
    return rmdir(directory);
}

static void a_thousand_writes_take_the_floor_of_80_seconds(void **state)
{
    struct sr_bucket bucket = {0};
    const int64_t start = 5000;
    int64_t now = start;
    (void)state;
    for (int taken = 0; taken < 1000; taken++)
        for (int64_t wait; (wait = sr_bucket_take(&bucket, &rate, 0, now)) > 0; now += wait)
            assert_true(taken >= 200);
    assert_int_equal(now - start, 80000);
}

static void the_urgent_go_first_but_block_nobody_for_good(void **state)
{
    struct sr_bucket bucket = {0};
    (void)state;
    sr_bucket_limit(&bucket, &rate, 0, 1000);
    assert_int_equal(sr_bucket_reserve(&bucket, &rate, 0, 1000), 1100);
    assert_true(sr_bucket_take(&bucket, &rate, 0, 1200) > 0);
    assert_int_equal(sr_bucket_reserve(&bucket, &rate, 0, 1200), 1200);
    assert_int_equal(sr_bucket_take(&bucket, &rate, 0, 2000), 0);
}

static void those_who_reserve_are_served_in_order(void **state)
{
    struct sr_bucket bucket = {0};
    (void)state;
    sr_bucket_limit(&bucket, &rate, 0, 1000);
    for (int64_t place = 1; place <= 20; place++)
        assert_int_equal(sr_bucket_reserve(&bucket, &rate, 0, 1000), 1000 + place * 100);
    assert_int_equal(sr_bucket_reserve(&bucket, &rate, 9000, 1000), 9000);
}

static void a_window_passes_its_count_in_each_period(void **state)
{
    struct sr_window window = {.times = {1}};
    (void)state;
    for (int64_t sent = 1; sent < 1000; sent++) {
        int64_t when = sr_window_opens(&window, SR_WINDOW_SIZE, 60000);
        assert_int_equal(when, 1 + sent / 60 * 60000);
        sr_window_add(&window, when);
    }
}

static void a_limit_pauses_and_never_refills(void **state)
{
    struct sr_bucket bucket = {0};
    (void)state;
    sr_bucket_limit(&bucket, &rate, 1, 7000);
    sr_bucket_limit(&bucket, &rate, 150, 1000);
    assert_int_equal(sr_bucket_take(&bucket, &rate, 0, 1000), 6000);
}

static void store(const char *text)
{
    SR_JSON cJSON *value = cJSON_CreateString(text);
    SR_SHARED struct sr_shared shared = sr_shared_open(directory, "file", "subject");
    sr_shared_store(&shared, value);
}

static bool holds(const char *subject, const char *text)
{
    SR_SHARED struct sr_shared shared = sr_shared_open(directory, "file", subject);
    return sr_equal(cJSON_GetStringValue(shared.value), text);
}

static void a_value_is_shared_for_its_subject_only(void **state)
{
    (void)state;
    store("a value that is longer than the next");
    store("short");
    assert_true(holds("subject", "short"));
    assert_false(holds("another", "short"));
}

static void a_torn_or_foreign_file_reads_as_empty(void **state)
{
    static const char *const damage[][2] = {
        {"\"format\":1", "\"format\":2"}, {"\"boot\":\"", "\"boot\":\"x"}, {"}", " "}};
    struct sr_error err;
    (void)state;
    for (size_t i = 0; i < SR_COUNT(damage); i++) {
        store("value");
        assert_true(holds("subject", "value"));
        SR_FREE char *text = sr_file_read("file", 4096, NULL, &err);
        assert_has(text, damage[i][0]);
        memcpy(strstr(text, damage[i][0]), damage[i][1], strlen(damage[i][1]));
        assert_int_equal(sr_file_replace("file", text, strlen(text), 0600, &err), 0);
        assert_false(holds("subject", "value"));
    }
}

static void a_file_that_others_can_read_is_not_used(void **state)
{
    (void)state;
    store("old");
    assert_int_equal(chmod("file", 0644), 0);
    assert_false(holds("subject", "old"));
    store("secret");
    assert_int_equal(chmod("file", 0600), 0);
    assert_true(holds("subject", "old"));
}

static void locks_exclude_by_key_until_released_or_closed(void **state)
{
    struct sr_error err;
    (void)state;
    SR_CLOSE int first = sr_state_open_file(directory, "file", &err);
    SR_CLOSE int second = sr_state_open_file(directory, "file", &err);
    assert_true(sr_lock_try(first, UINT64_MAX) && sr_lock_try(first, 7));
    assert_false(sr_lock_wait(second, UINT64_MAX, 0));
    assert_true(sr_lock_try(second, 8));
    sr_lock_release(first, UINT64_MAX);
    assert_true(sr_lock_try(second, UINT64_MAX));
    assert_false(sr_lock_try(second, 7));
    sr_closep(&first);
    assert_true(sr_lock_try(second, 7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thousand_writes_take_the_floor_of_80_seconds),
        cmocka_unit_test(the_urgent_go_first_but_block_nobody_for_good),
        cmocka_unit_test(those_who_reserve_are_served_in_order),
        cmocka_unit_test(a_window_passes_its_count_in_each_period),
        cmocka_unit_test(a_limit_pauses_and_never_refills),
        cmocka_unit_test(a_value_is_shared_for_its_subject_only),
        cmocka_unit_test(a_torn_or_foreign_file_reads_as_empty),
        cmocka_unit_test(a_file_that_others_can_read_is_not_used),
        cmocka_unit_test(locks_exclude_by_key_until_released_or_closed),
    };
    return cmocka_run_group_tests(tests, enter_directory, leave_directory);
}
