#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/state/clock_jumps.h"
#include "lib/state/directory.h"
#include "lib/state/event_index.h"
#include "lib/state/history.h"
#include "lib/state/shared.h"
#include "lib/util/file.h"
#include "tests/unit/support/cloud_support.h"

enum { WRITERS = 8, EVENTS_EACH = 1500 };

static int enter_directory(void **state)
{
    *state = strdup("/tmp/sregion-history-XXXXXX");
    return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static int remove_directory(void **state)
{
    SR_FREE char *directory = *state;
    return chdir("/") < 0 ? -1 : nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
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

static void expect_but(int unread, uint32_t job, const char *events)
{
    struct sr_error err;
    SR_FREE char *found = strdup("");
    SR_FREE char *expected = with_quotes(events);
    assert_int_equal(sr_history_read(".", job, append_json, &found, &err), unread);
    assert_string_equal(found, expected);
}

static void expect_events(uint32_t job, const char *events)
{
    expect_but(0, job, events);
}

#define WHOLE \
    "'time':5,'kind':'k','job':4000000000,'uid':0,'node':'n','pool':'p','region':'r','text':'t'"

static void format_1_is_written_and_read(void **state)
{
    struct sr_error err;
    (void)state;
    expect_events(0, "");
    add((struct sr_event){5, "k", 4000000000, true, 0, "n", "p", "r", "t", 0});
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
    expect_but(2, 0, "{'time':6,'kind':'k'}");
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

static void expect_indexed(const char *key, struct sr_index_reader reader, const char *events)
{
    struct sr_error err;
    SR_STRV struct sr_strv lines = {0};
    SR_FREE char *found = strdup("");
    SR_FREE char *expected = with_quotes(events);
    assert_int_equal(sr_event_index_read(".", key, reader, &lines, &err), 0);
    sr_strv_foreach (line, &lines)
        assert_int_equal(sr_event_visit_line(line, append_json, &found, &err), 0);
    assert_string_equal(found, expected);
}

static void a_user_reads_only_their_own_jobs_and_anonymous_starts(void **state)
{
    const struct sr_index_reader owner = {5, false, 9}, other = {6, false, 9}, admin = {7, true, 1};
    (void)state;
    add((struct sr_event){1, SR_EVENT_NODES_UP, 3, true, 5, NULL, "p", "r", NULL, 40});
    add((struct sr_event){.time = 2, .kind = "k", .job = 3, .text = "of nobody"});
    expect_indexed(
        "job 3", owner,
        "{'time':1,'kind':'nodes-up','job':3,'uid':5,'pool':'p','region':'r','took_ms':40}");
    expect_indexed("job 3", other, "");
    expect_indexed("job 3", admin, "{'time':2,'kind':'k','job':3,'text':'of nobody'}");
    expect_indexed("starts p r", other,
                   "{'time':1,'kind':'nodes-up','pool':'p','region':'r','took_ms':40}");
    expect_indexed("job ", admin, "");
    expect_indexed("../events", admin, "");
}

static void the_index_has_a_bounded_size_and_keeps_the_latest(void **state)
{
    struct stat status;
    glob_t files;
    (void)state;
    for (int64_t time = 1; time <= 20000; time++)
        add((struct sr_event){.time = time, .kind = "k", .node = "n"});
    expect_indexed("node n", (struct sr_index_reader){.latest = 1},
                   "{'time':20000,'kind':'k','node':'n'}");
    assert_int_equal(glob("topics/*", 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 2);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_true(stat(files.gl_pathv[i], &status) == 0 &&
                    status.st_size < SR_INDEX_FILE_BYTES + 200);
    globfree(&files);
}

/* The same to the next caller as a jump of the clock. */
static void move_last_finding(int64_t seconds)
{
    SR_SHARED struct sr_shared shared = sr_shared_open(".", "clock.json", "clock");
    cJSON *offset = cJSON_GetObjectItem(shared.value, "offset");
    cJSON_SetNumberValue(offset, cJSON_GetNumberValue(offset) - (double)seconds);
    sr_shared_store(&shared, shared.value);
}

static void jumps_of_the_clock_add_up_for_as_long_as_they_matter(void **state)
{
    (void)state;
    assert_int_equal(sr_clock_jumps(".", 3600).ahead, 0);
    move_last_finding(20);
    assert_int_equal(sr_clock_jumps(".", 3600).ahead, 0);
    move_last_finding(9000);
    assert_in_range(sr_clock_jumps(".", 3600).ahead, 8999, 9001);
    move_last_finding(-500);
    assert_in_range(sr_clock_jumps(".", 3600).back, 499, 501);
    assert_in_range(sr_clock_jumps(".", 3600).ahead, 8999, 9001);
    assert_int_equal(sr_clock_jumps(".", 0).ahead, 0);
}

static void only_abandoned_temporary_files_are_tidied_away(void **state)
{
    static const char *const names[] = {"a.json.Xy12zW", "a.json", "events.jsonl", "b.json.Xy12zW"};
    (void)state;
    for (size_t i = 0; i < SR_COUNT(names); i++) {
        SR_CLOSE int fd = creat(names[i], 0600);
        assert_int_equal(futimens(fd, *names[i] == 'b' ? NULL : (struct timespec[2]){0}), 0);
    }
    sr_state_remove_temp_files(".");
    for (size_t i = 0; i < SR_COUNT(names); i++)
        assert_int_equal(access(names[i], F_OK), i == 0 ? -1 : 0);
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, enter_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_DIRECTORY(format_1_is_written_and_read),
        IN_DIRECTORY(a_torn_or_later_line_costs_no_other),
        IN_DIRECTORY(any_bytes_become_one_line_of_utf8),
        IN_DIRECTORY(writers_at_once_lose_nothing_when_the_file_turns_over),
        IN_DIRECTORY(a_user_reads_only_their_own_jobs_and_anonymous_starts),
        IN_DIRECTORY(the_index_has_a_bounded_size_and_keeps_the_latest),
        IN_DIRECTORY(jumps_of_the_clock_add_up_for_as_long_as_they_matter),
        IN_DIRECTORY(only_abandoned_temporary_files_are_tidied_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
