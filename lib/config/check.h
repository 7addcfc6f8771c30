#pragma once

#include "lib/config/config.h"

/* Fills in defaults, and checks the rules that span keys and sections. */
int sr_config_complete(struct sr_config *config, enum sr_config_kind kind, struct sr_error *err);
