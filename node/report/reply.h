/* sregion-step's reply to the SPANK plugin that called it. lib/job/step.h lists the words. */
#pragma once

#include "lib/job/step.h"
#include "lib/util/text.h"

/* Prints one line of the reply. `word` is one of the SR_REPLY_ words. */
void sr_reply(const char *word, const char *format, ...) SR_PRINTF(2);
