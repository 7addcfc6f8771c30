/* A failing call fills its caller's error and returns -1 or NULL; the top reports it once. */
#pragma once

#define SR_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct sr_error {
    char text[2048];
};

/* Sets the text. The format may use %m, and errno is kept. */
void sr_error_set(struct sr_error *err, const char *format, ...) SR_PRINTF(2);

/* Puts "CONTEXT: " before the text that a callee has set. */
void sr_error_prefix(struct sr_error *err, const char *format, ...) SR_PRINTF(2);

/* The same as expressions worth -1, for `return sr_fail(...)`. */
#define sr_fail(err, ...) (sr_error_set(err, __VA_ARGS__), -1)
#define sr_fail_within(err, ...) (sr_error_prefix(err, __VA_ARGS__), -1)
#define sr_fail_memory(err) sr_fail(err, "out of memory")
