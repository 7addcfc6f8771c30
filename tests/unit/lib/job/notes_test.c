/* What sregion reads from and writes to a job's AdminComment and Comment. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/job/notes.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

#define assert_gives(call, expected)          \
    do {                                      \
        SR_FREE char *given = (call);         \
        assert_string_equal(given, expected); \
    } while (0)

#define RECORD                                                                                    \
    "{\"format\":1,\"job\":7,\"directory\":\"/home/a\\\"} sregion: waiting: x sregion:burst=y\"," \
    "\"until\":5}"

static void a_directorys_name_is_no_note(void **state)
{
    (void)state;
    assert_int_equal(sr_notes_status(RECORD), SR_STATUS_NONE);
    assert_gives(sr_note_value(RECORD, SR_BURST_NOTE), "");
    assert_gives(sr_notes_with_status(RECORD, SR_STATUS_NONE, NULL), RECORD);
    assert_gives(sr_notes_hold_record(RECORD), RECORD);
}

static void a_hold_outlasts_an_admins_words(void **state)
{
    (void)state;
    assert_gives(sr_notes_hold_record("{\"site\":1} see " RECORD " {ticket 5}"), RECORD);
    assert_gives(sr_notes_with_hold_record("see " RECORD ", ticket 5", "{\"format\":2}"),
                 "see {\"format\":2}, ticket 5");
    assert_gives(sr_notes_hold_record("{\"format\":1,\"job\":\"}"), "");
}

static void a_status_comes_and_goes_among_an_admins_words(void **state)
{
    (void)state;
    const char *admins = "sregion: ask Bob";
    SR_FREE char *waiting = sr_notes_with_status(admins, SR_STATUS_WAITING, "a | b");
    assert_string_equal(waiting, "sregion: ask Bob sregion: waiting: a / b |");
    assert_gives(sr_notes_with_status(waiting, SR_STATUS_NONE, NULL), admins);

    assert_int_equal(sr_append(&waiting, " ticket 5"), 0);
    assert_int_equal(sr_notes_status(waiting), SR_STATUS_WAITING);
    assert_gives(sr_notes_reason(waiting), "a / b");
    assert_gives(sr_notes_with_status(waiting, SR_STATUS_MOVED, "c"),
                 "sregion: ask Bob sregion: moved: c | ticket 5");
    assert_gives(sr_notes_with_status(waiting, SR_STATUS_NONE, NULL), "sregion: ask Bob ticket 5");
    assert_gives(sr_notes_with_status("sregion: moved: c | ticket 5", SR_STATUS_NONE, NULL),
                 "ticket 5");
}

static void a_reason_may_be_empty_or_look_like_a_setting(void **state)
{
    (void)state;
    SR_FREE char *empty = sr_notes_with_status(NULL, SR_STATUS_MOVING, "");
    assert_int_equal(sr_notes_status(empty), SR_STATUS_MOVING);
    assert_gives(sr_notes_reason(empty), "");
    assert_gives(sr_note_value("sregion: moved: sregion:mounts=x | sregion:tmp=5", SR_MOUNTS_NOTE),
                 "");
}

static void a_status_without_a_bar_reaches_to_the_end(void **state)
{
    (void)state;
    const char *stored = "sregion:regions=westus2,eastus sregion:tmp=10 "
                         "sregion: moving despite --no-requeue: no room (quota: x)";
    assert_int_equal(sr_notes_status(stored), SR_STATUS_MOVING_UNREQUEUABLE);
    assert_gives(sr_notes_reason(stored), "no room (quota: x)");
    assert_gives(sr_note_value(stored, SR_REGIONS_NOTE), "westus2,eastus");
    assert_gives(sr_notes_with_status(stored, SR_STATUS_NONE, NULL),
                 "sregion:regions=westus2,eastus sregion:tmp=10");
    SR_FREE char *more = sr_notes_with_value(stored, SR_MOUNTS_NOTE, "data");
    assert_gives(sr_note_value(more, SR_MOUNTS_NOTE), "data");
    assert_gives(sr_notes_reason(more), "no room (quota: x)");
}

static void a_value_is_one_word(void **state)
{
    (void)state;
    SR_FREE char *notes = sr_notes_with_value("ours", SR_EXCLUDE_NOTE, "a sregion:mounts=x");
    assert_gives(sr_note_value(notes, SR_EXCLUDE_NOTE), "a,sregion:mounts=x");
    assert_gives(sr_note_value(notes, SR_MOUNTS_NOTE), "");
    assert_gives(sr_notes_with_value(notes, SR_EXCLUDE_NOTE, "b"), "ours sregion:exclude=b");
    assert_gives(sr_note_value("sregion:tmp=5; ticket 5", SR_TMP_NOTE), "5");
    assert_gives(sr_note_value("notsregion:tmp=5", SR_TMP_NOTE), "");
}

static void a_comment_keeps_its_users_text(void **state)
{
    (void)state;
    assert_gives(sr_comment_with("", "a\nb"), "sregion: a\\x0ab");
    assert_gives(sr_comment_with("mine", "trouble"), "mine; sregion: trouble");
    assert_gives(sr_comment_with("mine; sregion: trouble", "trouble"), "mine; sregion: trouble");

    SR_FREE char *users = sr_format("%0900d", 1);
    SR_FREE char *text = sr_format("%0300d", 2);
    SR_FREE char *full = sr_comment_with(users, text);
    assert_int_equal(strlen(full), 1024);
    assert_non_null(sr_after_prefix(sr_after_prefix(full, users), "; sregion: 000"));
    assert_gives(sr_comment_with(full, "more"), full);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_directorys_name_is_no_note),
        cmocka_unit_test(a_hold_outlasts_an_admins_words),
        cmocka_unit_test(a_status_comes_and_goes_among_an_admins_words),
        cmocka_unit_test(a_reason_may_be_empty_or_look_like_a_setting),
        cmocka_unit_test(a_status_without_a_bar_reaches_to_the_end),
        cmocka_unit_test(a_value_is_one_word),
        cmocka_unit_test(a_comment_keeps_its_users_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
