/* JSON, CSV and Prometheus want UTF-8, which neither a user's words nor a cut text need be. */
#pragma once

/* Puts a ? in place of each byte that is no part of a character. Takes NULL, and returns `text`. */
char *sr_utf8_fix(char *text);
