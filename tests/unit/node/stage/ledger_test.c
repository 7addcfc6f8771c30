/* The ledger file: what it keeps across a reopening, a torn record and a compaction. */
#include "node/stage/ledger.h"
#include "tests/unit/support/stage_world.h"

#define FILE_PATH WORLD "/test.ledger"

static struct sr_error err;

static struct sr_ledger *open_ledger(void)
{
    struct sr_ledger *ledger = sr_ledger_open(WORLD, "test", true, &err);
    assert_non_null(ledger);
    return ledger;
}

static void add(const char *path, int64_t offset)
{
    SR_LEDGER struct sr_ledger *ledger = open_ledger();
    const struct sr_entry entry = {path, "second", SR_ENTRY_FILE, .offset = offset};
    assert_return_code(sr_ledger_save(ledger, &entry, &err), errno);
}

static void expect_entries(const char *expected)
{
    SR_LEDGER struct sr_ledger *ledger = open_ledger();
    SR_FREE char *found = strdup("");
    for (size_t i = 0; i < sr_ledger_count(ledger); i++) {
        const struct sr_entry *entry = sr_ledger_at(ledger, i);
        if (entry->kind != SR_ENTRY_FORGOTTEN)
            sr_append(&found, "%s=%d;", entry->path, (int)entry->offset);
    }
    assert_string_equal(found, expected);
}

static off_t file_size(void)
{
    struct stat status;
    assert_return_code(stat(FILE_PATH, &status), errno);
    return status.st_size;
}

TEST(a_record_torn_at_any_byte_is_dropped)
{
    add("a\n b", 1);
    off_t whole = file_size();
    add("torn", 2);
    for (off_t end = file_size() - 1; end >= whole; end--) {
        assert_return_code(truncate(FILE_PATH, end), errno);
        add("next", 3);
        expect_entries("a\n b=1;next=3;");
        assert_return_code(truncate(FILE_PATH, whole), errno);
        add("torn", 2);
    }
}

TEST(zeroes_left_by_a_crash_are_dropped)
{
    add("a", 1);
    assert_return_code(truncate(FILE_PATH, 4096), errno);
    add("b", 2);
    expect_entries("a=1;b=2;");
}

TEST(a_move_takes_a_directory_and_not_its_namesakes)
{
    add("a", 1);
    add("a/f", 2);
    add("ab", 3);
    add("gone/f", 4);
    struct sr_ledger *ledger = open_ledger();
    assert_return_code(sr_ledger_move(ledger, "a", "x/y", &err), errno);
    assert_return_code(sr_ledger_move(ledger, "gone", NULL, &err), errno);
    sr_ledger_close(ledger);
    expect_entries("ab=3;x/y=1;x/y/f=2;");
}

TEST(a_long_history_is_compacted)
{
    add("kept", 7);
    struct sr_ledger *ledger = open_ledger();
    for (int i = 1; i <= 2000; i++)
        sr_ledger_save(ledger, &(struct sr_entry){"f", .kind = SR_ENTRY_FILE, .offset = i}, &err);
    sr_ledger_close(ledger);
    add("new", 1);
    assert_true(file_size() < 200);
    expect_entries("kept=7;f=2000;new=1;");
}

TEST(a_delivery_whose_ledger_is_cut_short_loses_nothing)
{
    struct job *job = start_job(SCRATCH);
    in_job(job, "mkdir d; echo 1 >d/f; echo 2 >g");
    pass(job);
    as_root("truncate -s 100 ../state-1/files.ledger");
    in_job(job, "echo 3 >g");
    finish(job);
    expect_home("d/ d/f=1, g=2, g.sregion-1-node=3,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_record_torn_at_any_byte_is_dropped),
        WORLD_TEST(zeroes_left_by_a_crash_are_dropped),
        WORLD_TEST(a_move_takes_a_directory_and_not_its_namesakes),
        WORLD_TEST(a_long_history_is_compacted),
        WORLD_TEST(a_delivery_whose_ledger_is_cut_short_loses_nothing),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
