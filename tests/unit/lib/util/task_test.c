/* Cooperative tasks: their waits, turns and cancellation. Also backoff and detached processes. */
#include "tests/unit/support/cloud_support.h"

#include <fcntl.h>

#include "lib/util/backoff.h"
#include "lib/util/clock.h"
#include "lib/util/detach.h"
#include "lib/util/task.h"

struct scene {
    char *trace;
    bool is_busy;
    bool is_cancelled;
    size_t runs;
};

static void play(size_t count, void (*body)(size_t, void *), const char *expected)
{
    struct sr_error err;
    struct scene scene = {0};
    assert_int_equal(sr_tasks_run(count, body, &scene, &err), 0);
    assert_string_equal(scene.trace, expected);
    free(scene.trace);
}

static void take_turn(size_t index, void *context)
{
    struct scene *scene = context;
    SR_TURN bool *turn = sr_task_take_turn(&scene->is_busy);
    sr_append(&scene->trace, turn ? "(%zu" : "!%zu", index);
    sr_task_sleep(1);
    sr_append(&scene->trace, ")");
}

static void turns_are_exclusive_and_in_order(void **state)
{
    (void)state;
    play(3, take_turn, "(0)(1)(2)");
}

static void cancel_the_first(size_t index, void *context)
{
    struct scene *scene = context;
    if (index == 1) {
        sr_append(&scene->trace, "cancel ");
        scene->is_cancelled = true;
        return;
    }
    sr_task_cancel_on(&scene->is_cancelled);
    bool waited = sr_task_wait_while(NULL, SR_FOREVER);
    sr_append(&scene->trace, "%d %d", waited, sr_task_take_turn(&scene->is_busy) != NULL);
}

static void a_cancelled_task_wakes_and_gets_no_turn(void **state)
{
    (void)state;
    play(2, cancel_the_first, "cancel 0 0");
}

static void finish_despite_cancel(size_t index, void *context)
{
    struct scene *scene = context;
    if (index == 0) {
        scene->is_busy = scene->is_cancelled = true;
        sr_task_cancel_on(&scene->is_cancelled);
        sr_task_finish_while(&scene->is_busy);
    } else {
        sr_task_sleep(2);
        scene->is_busy = false;
    }
    sr_append(&scene->trace, "%zu:%d ", index, sr_task_is_cancelled());
}

static void io_in_flight_outlasts_a_cancel(void **state)
{
    (void)state;
    play(2, finish_despite_cancel, "1:0 0:1 ");
}

static void count_run(size_t index, void *context)
{
    struct scene *scene = context;
    scene->runs += index == scene->runs;
}

static void more_tasks_than_stacks_all_run(void **state)
{
    struct sr_error err;
    struct scene scene = {0};
    (void)state;
    assert_int_equal(sr_tasks_run(17000, count_run, &scene, &err), 0);
    assert_int_equal(scene.runs, 17000);
}

static void run_inner_tasks(size_t index, void *context)
{
    struct sr_error err;
    struct scene *scene = context;
    if (index == 0)
        sr_append(&scene->trace, "=%d", sr_tasks_run(2, take_turn, scene, &err));
    else
        sr_append(&scene->trace, "other");
}

static void a_task_waits_for_tasks_of_its_own_while_others_go_on(void **state)
{
    (void)state;
    play(2, run_inner_tasks, "other(0)(1)=0");
}

static void run_many_inner_tasks(size_t index, void *context)
{
    struct sr_error err;
    struct scene *scenes = context;
    assert_int_equal(sr_tasks_run(17000, count_run, &scenes[index], &err), 0);
}

static void inner_tasks_wait_for_stacks_that_others_have(void **state)
{
    struct sr_error err;
    struct scene scenes[2] = {0};
    (void)state;
    assert_int_equal(sr_tasks_run(2, run_many_inner_tasks, scenes, &err), 0);
    assert_int_equal(scenes[0].runs + scenes[1].runs, 34000);
}

static void backoff_doubles_to_a_limit_with_jitter(void **state)
{
    static const int64_t least[] = {1000, 2000, 4000, 8000, 16000, 30000, 30000};
    bool varies = false;
    (void)state;
    for (size_t i = 0; i < SR_COUNT(least); i++) {
        int64_t wait = sr_backoff_ms((int)i + 1);
        assert_in_range(wait, least[i], least[i] * 5 / 4);
        varies |= wait != least[i];
    }
    assert_true(varies);
}

static int errand[2];

static void write_slowly(void)
{
    sr_sleep_ms(50);
    if (write(errand[1], "x", 1) != 1)
        abort();
}

static void a_detached_process_takes_its_first_step_before_the_caller_goes_on(void **state)
{
    (void)state;
    assert_return_code(pipe2(errand, O_NONBLOCK), errno);
    if (sr_detach_after(write_slowly, 1))
        _exit(EXIT_SUCCESS);
    assert_int_equal(read(errand[0], &(char){0}, 1), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turns_are_exclusive_and_in_order),
        cmocka_unit_test(a_cancelled_task_wakes_and_gets_no_turn),
        cmocka_unit_test(io_in_flight_outlasts_a_cancel),
        cmocka_unit_test(more_tasks_than_stacks_all_run),
        cmocka_unit_test(a_task_waits_for_tasks_of_its_own_while_others_go_on),
        cmocka_unit_test(inner_tasks_wait_for_stacks_that_others_have),
        cmocka_unit_test(backoff_doubles_to_a_limit_with_jitter),
        cmocka_unit_test(a_detached_process_takes_its_first_step_before_the_caller_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
