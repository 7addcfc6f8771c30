/* What a start or a stop does about a node's existing VM and DNS record. */
#include "tests/unit/support/cloud_support.h"

#include "lib/power/plan.h"

enum {
    BEGAN = 10000,
    TIMEOUT = 900,
};

static void an_existing_vm_is_adopted_replaced_or_left(void **state)
{
    static const struct {
        const char *story;
        enum sr_vm_state vm_state;
        bool is_ours;
        int created;
        enum sr_phase phase;
        int slurmd_started;
        enum sr_vm_plan plan;
    } cases[] = {
        {"gone meanwhile", SR_VM_ABSENT, false, 0, SR_PHASE_STARTING, 0, SR_VM_CREATE},
        {"foreign", SR_VM_READY, false, BEGAN, SR_PHASE_STARTING, 0, SR_VM_LEAVE},
        {"foreign, failed", SR_VM_FAILED, false, 0, SR_PHASE_STARTING, 0, SR_VM_LEAVE},
        {"lost reply", SR_VM_CREATING, true, BEGAN, SR_PHASE_STARTING, 50, SR_VM_ADOPT},
        {"lost reply, failed", SR_VM_FAILED, true, BEGAN, SR_PHASE_STARTING, 0, SR_VM_ADOPT},
        {"second resume", SR_VM_READY, true, BEGAN - 60, SR_PHASE_STARTING, 50, SR_VM_ADOPT},
        {"in service", SR_VM_READY, true, 100, SR_PHASE_UP, 150, SR_VM_ADOPT},
        {"in service, failed", SR_VM_FAILED, true, 100, SR_PHASE_UP, 150, SR_VM_ADOPT},
        {"being deleted", SR_VM_DELETING, true, BEGAN, SR_PHASE_STARTING, 0, SR_VM_REPLACE},
        {"missed suspend", SR_VM_READY, true, BEGAN - 60, SR_PHASE_STARTING, BEGAN - 30,
         SR_VM_REPLACE},
        {"never booted", SR_VM_READY, true, BEGAN - TIMEOUT, SR_PHASE_STARTING, 0, SR_VM_REPLACE},
        {"failed before", SR_VM_FAILED, true, BEGAN - 60, SR_PHASE_STARTING, 0, SR_VM_REPLACE},
    };
    (void)state;
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        const struct sr_vm vm = {
            .state = cases[i].vm_state, .is_ours = cases[i].is_ours, .created = cases[i].created};
        const struct sr_slurm_node node = {.phase = cases[i].phase,
                                           .slurmd_started = cases[i].slurmd_started};
        if (sr_plan_vm(&vm, &node, BEGAN, TIMEOUT) != cases[i].plan)
            fail_msg("wrong plan for: %s", cases[i].story);
    }
}

static void once_slurm_has_wanted_a_node_only_one_side_may_work(void **state)
{
    (void)state;
    for (enum sr_phase phase = SR_PHASE_UNKNOWN; phase <= SR_PHASE_STOPPING; phase++)
        assert_int_not_equal(sr_plan_may_start(phase, true), sr_plan_may_stop(phase));
    assert_true(sr_plan_may_start(SR_PHASE_OFF, false));
    assert_false(sr_plan_may_start(SR_PHASE_STOPPING, false));
    assert_false(sr_plan_may_stop(SR_PHASE_STARTING));
    assert_false(sr_plan_may_stop(SR_PHASE_UP));
}

static void only_our_own_records_are_written(void **state)
{
    static const enum sr_record_plan if_wrong[] = {[SR_RECORD_ABSENT] = SR_RECORD_WRITE,
                                                   [SR_RECORD_OURS] = SR_RECORD_WRITE,
                                                   [SR_RECORD_AUTOMATIC] = SR_RECORD_AWAIT,
                                                   [SR_RECORD_FOREIGN] = SR_RECORD_LEAVE};
    (void)state;
    for (enum sr_record_owner owner = 0; owner < SR_COUNT(if_wrong); owner++) {
        const struct sr_record record = {.owner = owner, .address = "10.0.0.4"};
        assert_int_equal(sr_plan_record(&record, "10.0.0.40"), if_wrong[owner]);
        assert_int_equal(sr_plan_record(&record, "10.0.0.4"), SR_RECORD_KEEP);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_existing_vm_is_adopted_replaced_or_left),
        cmocka_unit_test(once_slurm_has_wanted_a_node_only_one_side_may_work),
        cmocka_unit_test(only_our_own_records_are_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
