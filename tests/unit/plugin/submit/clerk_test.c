#include "plugin/submit/clerk.h"

#include <pthread.h>

#include "lib/util/clock.h"
#include "tests/unit/support/cloud_support.h"

static pthread_mutex_t disk = PTHREAD_MUTEX_INITIALIZER; /* which stalls while a test holds it */
static int done;

static void work(struct sr_errand *errand)
{
    pthread_mutex_lock(&disk);
    errand->result = ++done;
    errand->answer = sr_format("for %u", errand->sender);
    pthread_mutex_unlock(&disk);
}

static enum sr_errand_state hand_in(uid_t sender, const char *ticket)
{
    SR_ERRAND struct sr_errand errand = {.sender = sender};
    return sr_clerk_hand_in(work, ticket, &errand);
}

static void a_stalled_disk_holds_up_no_caller_and_loses_no_errand(void **state)
{
    (void)state;
    done = 0;
    pthread_mutex_lock(&disk);
    for (int i = 0; i < SR_MAX_ERRANDS; i++)
        assert_int_equal(hand_in(0, NULL), SR_ERRAND_WAITS);
    assert_int_equal(hand_in(0, NULL), SR_ERRAND_REFUSED);
    pthread_mutex_unlock(&disk);
    sr_clerk_stop();
    assert_int_equal(done, SR_MAX_ERRANDS);
}

static void a_ticket_gets_its_own_senders_answer_for_one_piece_of_work(void **state)
{
    SR_ERRAND struct sr_errand errand = {.sender = 2};
    (void)state;
    done = 0;
    assert_int_equal(hand_in(1, "same"), SR_ERRAND_WAITS);
    while (sr_clerk_hand_in(work, "same", &errand) == SR_ERRAND_WAITS)
        sr_sleep_ms(1);
    assert_string_equal(errand.answer, "for 2");
    assert_int_equal(errand.result, 2);
    assert_int_equal(hand_in(1, "same"), SR_ERRAND_DONE);
    sr_clerk_stop();
    assert_int_equal(done, 2);
}

static void one_user_cannot_crowd_out_the_others(void **state)
{
    (void)state;
    for (char ticket[] = "a"; *ticket < 'a' + SR_MAX_ERRANDS_OF_USER; ++*ticket)
        assert_int_equal(hand_in(1, ticket), SR_ERRAND_WAITS);
    assert_int_equal(hand_in(1, "more"), SR_ERRAND_REFUSED);
    assert_int_equal(hand_in(2, NULL), SR_ERRAND_REFUSED);
    assert_int_equal(hand_in(2, "more"), SR_ERRAND_WAITS);
    sr_clerk_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_disk_holds_up_no_caller_and_loses_no_errand),
        cmocka_unit_test(a_ticket_gets_its_own_senders_answer_for_one_piece_of_work),
        cmocka_unit_test(one_user_cannot_crowd_out_the_others),
    };
    alarm(60); /* a caller that waited for the work would never return */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
