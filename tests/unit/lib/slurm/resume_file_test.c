/* The file in which slurmctld tells resume which jobs its nodes are for. */
#include "tests/unit/support/cloud_support.h"

#include "lib/slurm/resume_file.h"

static void assert_wide(const char *file, const char *expected)
{
    struct sr_error err;
    SR_STRV struct sr_strv names = {0};
    SR_FREE char *text = with_quotes(file);
    assert_int_equal(sr_resume_file_wide_nodes(text, &names, &err), expected ? 0 : -1);
    SR_FREE char *joined = sr_strv_join(&names, " ");
    assert_string_equal(joined, expected ?: "");
}

static void both_forms_of_the_resume_file_name_the_wide_jobs(void **state)
{
    (void)state;
    assert_wide("{'jobs':[{'nodes':'n[1-3]'},{'nodes':'n[8-9]'},{'nodes':'n[4-5]'}]}",
                "n8 n9 n4 n5 n1 n2 n3");
    assert_wide("{'all_nodes':'n[1-3]','jobs':[{'job_id':1,'nodes':'n1'},"
                "{'job_id':2,'nodes':'n[2-3]'}]}",
                "n2 n3");
    assert_wide("{'all_nodes_resume':'n[1,3]','jobs':["
                "{'job_id':1,'nodes_alloc':'n1','nodes_resume':'n1'},"
                "{'job_id':2,'nodes_alloc':'n[2-3]','nodes_resume':'n3'}]}",
                "n3");
    assert_wide("{'jobs':[{'nodes':7},null]}", "");
    assert_wide("{'jobs':", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_forms_of_the_resume_file_name_the_wide_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
