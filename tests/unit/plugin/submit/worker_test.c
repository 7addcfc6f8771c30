#include "plugin/submit/worker.h"

#include <pthread.h>

#include "lib/util/clock.h"
#include "tests/unit/support/cloud_support.h"

static pthread_mutex_t disk = PTHREAD_MUTEX_INITIALIZER; /* which stalls while a test holds it */
static int done;

static void work(struct sr_worker_request *request)
{
    pthread_mutex_lock(&disk);
    request->result = ++done;
    request->answer = sr_format("for %u", request->sender);
    pthread_mutex_unlock(&disk);
}

static enum sr_worker_state submit(uid_t sender, const char *ticket)
{
    SR_WORKER_REQUEST struct sr_worker_request request = {.sender = sender};
    return sr_worker_submit(work, ticket, &request);
}

static void a_stalled_disk_holds_up_no_caller_and_loses_no_request(void **state)
{
    (void)state;
    done = 0;
    pthread_mutex_lock(&disk);
    for (int i = 0; i < SR_WORKER_MAX_REQUESTS; i++)
        assert_int_equal(submit(0, NULL), SR_WORKER_PENDING);
    assert_int_equal(submit(0, NULL), SR_WORKER_REFUSED);
    pthread_mutex_unlock(&disk);
    sr_worker_stop();
    assert_int_equal(done, SR_WORKER_MAX_REQUESTS);
}

static void a_ticket_gets_its_own_senders_answer_for_one_piece_of_work(void **state)
{
    SR_WORKER_REQUEST struct sr_worker_request request = {.sender = 2};
    (void)state;
    done = 0;
    assert_int_equal(submit(1, "same"), SR_WORKER_PENDING);
    while (sr_worker_submit(work, "same", &request) == SR_WORKER_PENDING)
        sr_sleep_ms(1);
    assert_string_equal(request.answer, "for 2");
    assert_int_equal(request.result, 2);
    assert_int_equal(submit(1, "same"), SR_WORKER_DONE);
    sr_worker_stop();
    assert_int_equal(done, 2);
}

static void one_user_cannot_crowd_out_the_others(void **state)
{
    (void)state;
    for (char ticket[] = "a"; *ticket < 'a' + SR_WORKER_MAX_PER_USER; ++*ticket)
        assert_int_equal(submit(1, ticket), SR_WORKER_PENDING);
    assert_int_equal(submit(1, "more"), SR_WORKER_REFUSED);
    assert_int_equal(submit(2, NULL), SR_WORKER_REFUSED);
    assert_int_equal(submit(2, "more"), SR_WORKER_PENDING);
    sr_worker_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_disk_holds_up_no_caller_and_loses_no_request),
        cmocka_unit_test(a_ticket_gets_its_own_senders_answer_for_one_piece_of_work),
        cmocka_unit_test(one_user_cannot_crowd_out_the_others),
    };
    alarm(60); /* a caller that waited for the work would never return */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
