/* Checks the [mount] sections, and the pools' default mounts. */
#pragma once

#include "lib/config/checker.h"

/* Whether mount options hold a password, a key or a token. */
bool sr_options_have_secret(const char *options);

int sr_check_mounts(const struct sr_checker *checker);

/* Refuses a mount with a flaw. Not a part of loading, since all else in such a config works. */
int sr_check_mounts_are_usable(const struct sr_checker *checker);
