/* Makes text valid UTF-8, as JSON, CSV and Prometheus require. A user's words, or a text that
 * was cut short, may not be. */
#pragma once

/* Puts a ? in place of each byte that is no part of a character. Takes NULL, and returns `text`. */
char *sr_utf8_fix(char *text);
