/* Files that commit 417b6e5 wrote in the sandbox, but for the token's text. They never change.
 * tests/cluster/state.bats runs the programs on the controller's. */
#include "lib/state/durable.h"
#include "node/run/run.h"
#include "node/stage/ledger.h"
#include "tests/unit/support/cloud_support.h"

static char *path_of(const char *name)
{
    return sr_format("%s/tests/data/state-417b6e5/%s", getenv("SREGION_SOURCE_DIR") ?: ".", name);
}

static void a_closure_keeps_its_cause_and_length(void **state)
{
    SR_FREE char *directory = path_of("controller");
    SR_JSON cJSON *value = sr_durable_load(directory, "closure-htc-eastus.json");
    (void)state;
    assert_string_equal(sr_json_text(value, "class"), "quota");
    assert_int_equal(sr_json_integer(value, "length"), 480);
}

static void a_ledger_still_knows_what_went_home(void **state)
{
    struct sr_error err;
    SR_FREE char *directory = path_of("node");
    SR_LEDGER struct sr_ledger *files = sr_ledger_open(directory, "files", false, &err);
    SR_LEDGER struct sr_ledger *logs = sr_ledger_open(directory, "logs", false, &err);
    (void)state;
    assert_true(files && logs);
    assert_int_equal(sr_ledger_find(files, "out/first")->sent_bytes, 6);
    assert_int_equal(sr_ledger_find(files, "out")->home_mode, 0755);
    assert_string_equal(sr_ledger_find(logs, "0")->home_path,
                        "/home/user1/test.nnXUG4/slurm-3.out");
}

static void held_output_keeps_its_owner_home_and_time(void **state)
{
    struct sr_error err;
    SR_RUN struct sr_run run = {0};
    SR_FREE char *directory = path_of("node");
    (void)state;
    if (geteuid() != 0) {
        print_message("it needs root, since loading a run takes on its user's groups\n");
        skip();
    }
    if (sr_run_load(directory, &run, &err) < 0)
        fail_msg("%s", err.text);
    assert_int_equal(run.user.uid, 61001);
    assert_int_equal(run.mode, SR_WORKDIR_OVERLAY);
    assert_string_equal(run.data_dir, "/mnt/sregion/3");
    assert_string_equal(run.destination, "/home/user1/test.nnXUG4");
    assert_int_equal(run.hold_until, 1798406315);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_closure_keeps_its_cause_and_length),
        cmocka_unit_test(a_ledger_still_knows_what_went_home),
        cmocka_unit_test(held_output_keeps_its_owner_home_and_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
