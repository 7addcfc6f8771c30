/* What earlier builds stored must still open, through the loaders that the product uses.
 *
 * The files in tests/data/ never change. Commit 417b6e5, from before the first release, wrote those
 * of state-417b6e5 in the sandbox, but for the token's text. The first release added keys to
 * run.json, and its sr_run_save() wrote the one in state-047735b.
 * tests/cluster/state.bats runs the programs on the controller's files. */
#include "lib/failover/closure.h"
#include "lib/state/shared.h"
#include "lib/util/file.h"
#include "node/run/run.h"
#include "node/stage/ledger.h"
#include "tests/unit/support/cloud_support.h"

#define SUBSCRIPTION "00000000-0000-0000-0000-000000000000"

enum { FILE_LIMIT = 4096 };

static char *path_of(const char *name)
{
    return sr_format("%s/tests/data/state-%s", getenv("SREGION_SOURCE_DIR") ?: ".", name);
}

static void a_closure_keeps_its_cause_and_length(void **state)
{
    SR_FREE char *directory = path_of("417b6e5/controller");
    const struct sr_config config = {.cluster.state_dir = directory};
    const struct sr_pool pool = {.section.name = "htc"};
    struct sr_closure closure = {&config, .where = {&pool, "eastus"}};
    (void)state;
    sr_closure_read_file(&closure);
    assert_string_equal(sr_closure_class(&closure), "quota");
    assert_has(closure.cause, "exceeding approved standardFSv2Family Cores quota");
    assert_int_equal(closure.failures.length, 480);
    assert_int_equal(closure.failures.until, 1798320380);
}

/* A cache counts only in the boot that wrote it, so this reads a copy that names the present one.
 */
static cJSON *load_cache(const char *name, const char *subject)
{
    struct sr_error err;
    char directory[] = "/tmp/earlier-state-XXXXXX";
    SR_FREE char *stored = path_of("417b6e5/controller");
    SR_FREE char *original = sr_format("%s/%s", stored, name);
    SR_FREE char *text = sr_file_read(original, FILE_LIMIT, NULL, &err);
    SR_FREE char *boot = sr_file_read("/proc/sys/kernel/random/boot_id", FILE_LIMIT, NULL, &err);
    char *old_boot = text ? strstr(text, "3511980a-") : NULL;
    if (!old_boot || !boot || !mkdtemp(directory))
        return NULL;
    memcpy(old_boot, boot, strcspn(boot, "\n"));
    SR_FREE char *copy = sr_format("%s/%s", directory, name);
    assert_int_equal(sr_file_replace(copy, text, strlen(text), 0600, &err), 0);
    SR_SHARED struct sr_shared shared = sr_shared_open(directory, name, subject);
    assert_true(unlink(copy) == 0 && rmdir(directory) == 0);
    return SR_TAKE(shared.value);
}

static void the_controllers_caches_open_in_the_same_boot(void **state)
{
    SR_JSON cJSON *budget = load_cache("budget.json", SUBSCRIPTION);
    SR_JSON cJSON *group = load_cache("sweep-sandbox.json", SUBSCRIPTION " sandbox");
    SR_JSON cJSON *subscription = load_cache("sweep.json", SUBSCRIPTION " sandbox");
    SR_JSON cJSON *token =
        load_cache("token.json",
                   "https://management.azure.test 0 https://login.azure.test http://10.0.0.11 - -");
    (void)state;
    assert_int_equal(sr_json_integer(budget, "reads.full_at"), 1209992);
    assert_int_equal(sr_json_integer(group, "vms.htc-westus2-1.created"), 1798319902);
    assert_int_equal(sr_json_integer(subscription, "began_ms"), 1195554);
    assert_int_equal(sr_json_integer(token, "expires_at"), 1798323500);
}

static void a_ledger_still_knows_what_went_home(void **state)
{
    struct sr_error err;
    SR_FREE char *directory = path_of("417b6e5/node");
    SR_LEDGER struct sr_ledger *files = sr_ledger_open(directory, "files", false, &err);
    SR_LEDGER struct sr_ledger *logs = sr_ledger_open(directory, "logs", false, &err);
    (void)state;
    assert_true(files && logs);
    assert_int_equal(sr_ledger_find(files, "out/first")->sent_bytes, 6);
    assert_int_equal(sr_ledger_find(files, "out")->home_mode, 0755);
    assert_string_equal(sr_ledger_find(logs, "0")->home_path,
                        "/home/user1/test.nnXUG4/slurm-3.out");
}

static void load_run(const char *name, struct sr_run *run)
{
    struct sr_error err;
    if (geteuid() != 0) {
        print_message("it needs root, since loading a run takes on its user's groups\n");
        skip();
    }
    SR_FREE char *directory = path_of(name);
    if (sr_run_load(directory, run, &err) < 0)
        fail_msg("%s", err.text);
}

static void held_output_keeps_its_owner_destination_and_time(void **state)
{
    SR_RUN struct sr_run run = {0};
    (void)state;
    load_run("417b6e5/node", &run);
    assert_int_equal(run.user.uid, 61001);
    assert_int_equal(run.mode, SR_WORKDIR_OVERLAY);
    assert_string_equal(run.data_dir, "/mnt/sregion/3");
    assert_string_equal(run.destination, "/home/user1/test.nnXUG4");
    assert_int_equal(run.hold_until, 1798406315);
}

static void a_run_of_the_first_release_keeps_its_mode_mounts_and_options(void **state)
{
    SR_RUN struct sr_run run = {0};
    (void)state;
    load_run("047735b/node", &run);
    assert_int_equal(run.mode, SR_WORKDIR_SCRATCH);
    assert_string_equal(run.destination, "/home/user1/test.nnXUG4");
    assert_int_equal(run.destination_mode, 0700);
    assert_int_equal(run.destination_inode, 4711);
    assert_string_equal(run.mounts, "data:ro");
    assert_string_equal(run.stage_out, "*.csv");
    assert_int_equal(run.stage_out_interval, 1800);
}

/* Its number would lead outside the table of modes. */
static void a_run_in_an_unknown_mode_is_refused(void **state)
{
    static const int64_t unknown[] = {-1, SR_WORKDIR_AUTO, SR_WORKDIR_MODE_COUNT};
    struct sr_error err;
    char directory[] = "/tmp/earlier-state-XXXXXX";
    (void)state;
    assert_non_null(mkdtemp(directory));
    for (size_t i = 0; i < SR_COUNT(unknown); i++) {
        const struct sr_run saved = {directory, .label = "3", .mode = unknown[i],
                                     .data_dir = "/mnt/sregion/3"};
        SR_RUN struct sr_run loaded = {0};
        assert_int_equal(sr_run_save(&saved, &err), 0);
        assert_int_equal(sr_run_load(directory, &loaded, &err), -1);
        assert_has(err.text, "is damaged, or from a newer sregion");
    }
    assert_int_equal(sr_remove_tree(directory, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_closure_keeps_its_cause_and_length),
        cmocka_unit_test(the_controllers_caches_open_in_the_same_boot),
        cmocka_unit_test(a_ledger_still_knows_what_went_home),
        cmocka_unit_test(held_output_keeps_its_owner_destination_and_time),
        cmocka_unit_test(a_run_of_the_first_release_keeps_its_mode_mounts_and_options),
        cmocka_unit_test(a_run_in_an_unknown_mode_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
