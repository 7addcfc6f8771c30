/* Finds likely typing mistakes in config values, such as the curly quotes that a word processor
 * leaves. */
#pragma once

#include "lib/config/checker.h"

/* The cause and the fix, or NULL. */
const char *sr_setting_lint(const struct sr_setting *setting);

/* For the commands that an admin runs. Loading passes these, since a file that is in use may have
 * one in a value that matters little, and a refusal would stop the whole cluster. */
int sr_config_lint(const struct sr_checker *checker);
