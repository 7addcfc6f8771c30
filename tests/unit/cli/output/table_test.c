/* Tables as the reports print them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/output/table.h"
#include "lib/util/text.h"

static void assert_prints(const struct sr_table *table, const char *expected)
{
    SR_FREE char *text = NULL;
    size_t size;
    struct sr_error err;
    FILE *out = open_memstream(&text, &size);
    assert_int_equal(sr_table_print(table, out, &err), 0);
    fclose(out);
    assert_string_equal(text, expected);
}

static void columns_are_as_wide_as_their_cells(void **state)
{
    (void)state;
    SR_TABLE struct sr_table table = {.headings = "POOL >NODES >TIME"};
    sr_table_add(&table, "zürich");
    sr_table_add(&table, "%d", 4);
    sr_table_add_duration(&table, 93784);
    sr_table_add(&table, "%s", "");
    sr_table_add(&table, "a\n");
    sr_table_add_duration(&table, 59);
    sr_table_note(&table, "of the second row");
    assert_prints(&table, "POOL   NODES       TIME\n"
                          "zürich     4 1-02:03:04\n"
                          "-      a\\x0a   00:00:59\n"
                          "    of the second row\n");
}

static void the_last_column_goes_on_below(void **state)
{
    (void)state;
    SR_TABLE struct sr_table table = {.headings = "ID TEXT"};
    sr_table_add(&table, "7");
    sr_table_add(&table, "%095d a b %0100d", 1, 2);
    SR_FREE char *expected = sr_format("ID TEXT\n7  %095d a\n   b\n   %097d\n   002\n", 1, 0);
    assert_prints(&table, expected);
}

static void the_widest_column_is_cut(void **state)
{
    (void)state;
    SR_TABLE struct sr_table table = {.headings = "NAME USER STATE"};
    sr_table_add(&table, "%0200d", 0);
    sr_table_add(&table, "user1");
    sr_table_add(&table, "idle");
    SR_FREE char *expected = sr_format("%-88s USER  STATE\n%087d+ user1 idle\n", "NAME", 0);
    assert_prints(&table, expected);
}

static void a_row_that_is_not_whole_is_refused(void **state)
{
    (void)state;
    struct sr_error err;
    SR_TABLE struct sr_table table = {.headings = "ID TEXT"};
    sr_table_add(&table, "7");
    assert_int_equal(sr_table_print(&table, stdout, &err), -1);
}

static void add_power_of_ten(struct sr_table *table, size_t row, const void *context)
{
    (void)context;
    sr_table_add(table, "1%.*s", (int)row * 4, "00000000");
    sr_table_add(table, "%zu", row);
}

static void a_streamed_table_is_as_wide_as_its_last_row(void **state)
{
    (void)state;
    SR_FREE char *text = NULL;
    size_t size;
    struct sr_error err;
    FILE *out = open_memstream(&text, &size);
    const struct sr_table_source source = {">N ROW", 3, add_power_of_ten, NULL};
    assert_int_equal(sr_table_stream(&source, out, &err), 0);
    fclose(out);
    assert_string_equal(text, "        N ROW\n"
                              "        1 0\n"
                              "    10000 1\n"
                              "100000000 2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_as_wide_as_their_cells),
        cmocka_unit_test(the_last_column_goes_on_below),
        cmocka_unit_test(the_widest_column_is_cut),
        cmocka_unit_test(a_streamed_table_is_as_wide_as_its_last_row),
        cmocka_unit_test(a_row_that_is_not_whole_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
