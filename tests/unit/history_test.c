#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/state/history.h"
#include "lib/util/file.h"
#include "tests/unit/cloud_support.h"

enum { WRITERS = 8, EVENTS_EACH = 1500 };

static int enter_directory(void **state)
{
    *state = strdup("/tmp/sregion-history-XXXXXX");
    return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_directory(void **state)
{
    SR_FREE char *directory = *state;
    unlink("events.jsonl");
    unlink("events.1.jsonl");
    return chdir("/") < 0 ? -1 : rmdir(directory);
}

static void add(struct sr_event event)
{
    struct sr_error err;
    if (sr_history_add(".", &event, &err) < 0)
        fail_msg("%s", err.text);
}

static void add_bytes(const char *text)
{
    SR_FREE char *json = with_quotes(text);
    SR_CLOSE int fd = open("events.jsonl", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(sr_write_all(fd, json, strlen(json)), 0);
}

static int append_json(const struct sr_event *event, void *text, struct sr_error *err)
{
    SR_JSON cJSON *json = sr_event_to_json(event);
    SR_FREE char *line = cJSON_PrintUnformatted(json);
    (void)err;
    return sr_append(text, "%s", line);
}

static void expect_events(uint32_t job, const char *events)
{
    struct sr_error err;
    SR_FREE char *found = strdup("");
    SR_FREE char *expected = with_quotes(events);
    assert_int_equal(sr_history_read(".", job, append_json, &found, &err), 0);
    assert_string_equal(found, expected);
}

#define WHOLE \
    "'time':5,'kind':'k','job':4000000000,'uid':0,'node':'n','pool':'p','region':'r','text':'t'"

static void format_1_is_written_and_read(void **state)
{
    struct sr_error err;
    (void)state;
    expect_events(0, "");
    add((struct sr_event){5, "k", 4000000000, true, 0, "n", "p", "r", "t"});
    SR_FREE char *stored = sr_file_read("events.jsonl", 1000, NULL, &err);
    SR_FREE char *expected = with_quotes("{" WHOLE ",'format':1}\n");
    assert_string_equal(stored, expected);
    add((struct sr_event){.time = 6, .kind = "k"});
    expect_events(0, "{" WHOLE "}{'time':6,'kind':'k'}");
    expect_events(4000000000, "{" WHOLE "}");
    expect_events(7, "");
}

static void a_torn_or_later_line_costs_no_other(void **state)
{
    (void)state;
    add_bytes("{'format':2,'kind':'new'}\n{'format':1,'kind':'to");
    add((struct sr_event){.time = 6, .kind = "k"});
    expect_events(0, "{'time':6,'kind':'k'}");
}

static void any_bytes_become_one_line_of_utf8(void **state)
{
    (void)state;
    add((struct sr_event){.time = 6, .kind = "k", .text = "é\n😀\xff \xed\xa0\x80 \xe2\x82"});
    expect_events(0, "{'time':6,'kind':'k','text':'é\\n😀? ??"
                     "? ?"
                     "?'}");
    SR_FREE char *text = sr_format("%0*dé and more", SR_MAX_EVENT_TEXT - 1, 0);
    SR_FREE char *cut =
        sr_format("{'time':6,'kind':'k','job':1,'text':'%.*s?'}", SR_MAX_EVENT_TEXT - 1, text);
    add((struct sr_event){.time = 6, .kind = "k", .job = 1, .text = text});
    expect_events(1, cut);
}

static int count_in_order(const struct sr_event *event, void *context, struct sr_error *err)
{
    int64_t *seen = context;
    return event->time == ++seen[event->job] ? 0 : sr_fail(err, "an event is lost or out of order");
}

static void write_at_once(void)
{
    SR_FREE char *text = sr_format("%04000d", 0);
    for (uint32_t writer = 0; writer < WRITERS; writer++) {
        if (fork() != 0)
            continue;
        struct sr_error err;
        struct sr_event event = {.kind = "k", .job = writer, .text = text};
        while (++event.time <= EVENTS_EACH)
            if (sr_history_add(".", &event, &err) < 0)
                _exit(1);
        _exit(0);
    }
    for (int status; wait(&status) > 0;)
        assert_int_equal(status, 0);
}

static void writers_at_once_lose_nothing_when_the_file_turns_over(void **state)
{
    struct sr_error err;
    struct stat status;
    int64_t seen[WRITERS] = {0};
    (void)state;
    write_at_once();
    assert_int_equal(sr_history_read(".", 0, count_in_order, seen, &err), 0);
    for (int writer = 0; writer < WRITERS; writer++)
        assert_int_equal(seen[writer], EVENTS_EACH);
    write_at_once();
    assert_int_equal(stat("events.1.jsonl", &status), 0);
    assert_in_range(status.st_size, SR_HISTORY_FILE_BYTES, SR_HISTORY_FILE_BYTES * 3 / 2);
    assert_int_equal(stat("events.jsonl", &status), 0);
    assert_in_range(status.st_size, 1, SR_HISTORY_FILE_BYTES);
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, enter_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_DIRECTORY(format_1_is_written_and_read),
        IN_DIRECTORY(a_torn_or_later_line_costs_no_other),
        IN_DIRECTORY(any_bytes_become_one_line_of_utf8),
        IN_DIRECTORY(writers_at_once_lose_nothing_when_the_file_turns_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
