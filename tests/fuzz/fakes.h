/* The linker puts these in place of the clocks, the log and HTTP, so that an input always does the
 * same, never waits, and reaches nothing outside the process. */
#pragma once

#include "lib/azure/http.h"

#define MANAGEMENT "https://management.test"
#define LOGIN "https://login.test"
#define METADATA "http://metadata.test"
#define PRICES "https://prices.test"

/* When each input begins: 2030-03-17, in seconds. */
enum { START_TIME = 1900000000 };

/* Declares the function that takes the place of NAME, and the real one. */
#define FAKE(name) extern __typeof__(name) __wrap_##name, __real_##name

/* Answers every request. A status of 0 is a lost connection. */
extern void (*fake_server)(const struct sr_http_request *request, struct sr_http_reply *reply);

void fakes_reset(void);

/* Memory that is allocated while this is off may leak. */
void count_leaks(bool are_counted);
