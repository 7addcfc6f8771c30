/* Controls services on a host that runs systemd. */
#pragma once

#include <stdbool.h>

#include "lib/util/error.h"

/* Whether it started this machine. */
bool sr_has_systemd(void);

int sr_systemctl(const char *verb, const char *unit, struct sr_error *err);
