#include "tests/fuzz/fakes.h"

#include <ctype.h>
#include <regex.h>
#include <time.h>

#include "lib/slurm/version.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "tests/fuzz/target.h"

enum { START_MS = 1000000, MAX_PATTERNS = 128 };

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
FAKE(sr_now_ms);
FAKE(sr_sleep_ms);
FAKE(time);
FAKE(sr_log);
FAKE(sr_http_new);
FAKE(sr_http_free);
FAKE(sr_http_send);
FAKE(regcomp);
FAKE(regfree);
FAKE(slurm_hostlist_create);
extern void __lsan_disable(void) __attribute__((weak));
extern void __lsan_enable(void) __attribute__((weak));

void (*fake_server)(const struct sr_http_request *request, struct sr_http_reply *reply);
static int64_t elapsed_ms;

void count_leaks(bool are_counted)
{
    if (__lsan_enable)
        (are_counted ? __lsan_enable : __lsan_disable)();
}

void fakes_reset(void)
{
    elapsed_ms = 0;
}

int64_t __wrap_sr_now_ms(void)
{
    return START_MS + elapsed_ms;
}

void __wrap_sr_sleep_ms(int64_t milliseconds)
{
    elapsed_ms += milliseconds;
}

time_t __wrap_time(time_t *copy)
{
    time_t now = START_TIME + elapsed_ms / 1000;
    return copy ? (*copy = now) : now;
}

/* It still reads its arguments, for the sanitizers. */
SR_PRINTF(2) void __wrap_sr_log(int priority, const char *format, ...)
{
    va_list args;
    (void)priority;
    va_start(args, format);
    free(sr_vformat(format, args));
    va_end(args);
}

struct sr_http *__wrap_sr_http_new(const char *ca_file, const char *proxy, struct sr_error *err)
{
    (void)ca_file;
    (void)proxy;
    (void)err;
    return malloc(1);
}

void __wrap_sr_http_free(struct sr_http *http)
{
    free(http);
}

int __wrap_sr_http_send(struct sr_http *http, const struct sr_http_request *request,
                        struct sr_http_reply *reply, struct sr_outcome *outcome)
{
    (void)http;
    sr_http_reply_clear(reply);
    fake_server(request, reply);
    return reply->status ? 0 : sr_fail_as(outcome, SR_FAILURE_TRANSIENT, "no reply");
}

/* Compiling a config's patterns anew would take nine tenths of the time. */
int __wrap_regcomp(regex_t *expression, const char *pattern, int flags)
{
    static struct {
        char *pattern;
        regex_t compiled;
    } known[MAX_PATTERNS];
    size_t i = 0;
    while (known[i].pattern && !sr_equal(known[i].pattern, pattern))
        CHECK(++i < MAX_PATTERNS);
    if (!known[i].pattern)
        CHECK((known[i].pattern = strdup(pattern)) &&
              __real_regcomp(&known[i].compiled, pattern, flags) == 0);
    *expression = known[i].compiled;
    return 0;
}

void __wrap_regfree(regex_t *expression)
{
    (void)expression;
}

/* Host lists come from slurmctld, and their parser is Slurm's. It leaks over a broken one, and a
 * huge one would only slow the search, so it gets the plain and small. */
sr_hostlist __wrap_slurm_hostlist_create(const char *list)
{
    int digits = 0, brackets = 0;
    for (const char *c = list; *c; c++) {
        digits = isdigit((unsigned char)*c) ? digits + 1 : 0;
        brackets += *c == '[';
        if (digits > 2 || brackets > 1 || !(isalnum((unsigned char)*c) || strchr("-,[]", *c)))
            return NULL;
    }
    count_leaks(false);
    sr_hostlist hosts = __real_slurm_hostlist_create(list);
    count_leaks(true);
    return hosts;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
