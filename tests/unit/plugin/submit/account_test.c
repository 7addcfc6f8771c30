/* A job's account, as the submit plugin finds it. The list of users and the look-up are Slurm's
 * own, from the library that slurmctld links; the test fills the list as slurmdbd would. */
#include "lib/slurm/daemon.h"
#include "plugin/submit/job_desc.h"
#include "tests/unit/support/cloud_support.h"

enum { PHYSICIST = 1001, BIOLOGIST, STRANGER };

static slurmdb_user_rec_t users[] = {
    {.uid = PHYSICIST, .name = "user1", .default_acct = "physics"},
    {.uid = BIOLOGIST, .name = "user2", .default_acct = "biology"},
};

static int load_users(void **state)
{
    (void)state;
    slurm_conf.accounting_storage_type = "accounting_storage/slurmdbd";
    assoc_mgr_user_list = slurm_list_create(NULL);
    for (size_t i = 0; i < SR_COUNT(users); i++)
        slurm_list_append(assoc_mgr_user_list, &users[i]);
    return 0;
}

static int drop_users(void **state)
{
    (void)state;
    if (assoc_mgr_user_list)
        slurm_list_destroy(SR_TAKE(assoc_mgr_user_list));
    return 0;
}

static const char *account_of(uid_t uid, char *named)
{
    const char *account;
    if (!sr_job_desc_account(&(job_desc_msg_t){.user_id = uid, .account = named}, &account))
        return "not known";
    return account ?: "none";
}

static void a_job_that_names_no_account_has_its_users_default(void **state)
{
    (void)state;
    assert_string_equal(account_of(PHYSICIST, NULL), "physics");
    assert_string_equal(account_of(BIOLOGIST, ""), "biology");
    assert_string_equal(account_of(BIOLOGIST, "physics"), "physics");
}

static void the_node_decides_where_slurmctld_does_not_have_the_user(void **state)
{
    assert_string_equal(account_of(STRANGER, NULL), "not known");
    drop_users(state);
    assert_string_equal(account_of(PHYSICIST, NULL), "not known");
    assert_string_equal(account_of(PHYSICIST, "biology"), "biology");
}

static void without_slurmdbd_there_is_no_default(void **state)
{
    (void)state;
    slurm_conf.accounting_storage_type = "accounting_storage/none";
    assert_string_equal(account_of(PHYSICIST, NULL), "none");
    slurm_conf.accounting_storage_type = NULL; /* as later releases have it */
    assert_string_equal(account_of(PHYSICIST, NULL), "none");
}

#define WITH_USERS(test) cmocka_unit_test_setup_teardown(test, load_users, drop_users)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_USERS(a_job_that_names_no_account_has_its_users_default),
        WITH_USERS(the_node_decides_where_slurmctld_does_not_have_the_user),
        WITH_USERS(without_slurmdbd_there_is_no_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
