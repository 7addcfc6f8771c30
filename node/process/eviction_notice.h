/* How the eviction watch tells the jobs' step monitors that this spot VM is about to go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/error.h"

/* How long jobs may still run when the VM has `left_ms`. The rest is for sending their files. */
int64_t sr_eviction_grace_ms(int64_t left_ms);

int sr_eviction_notice_post(int64_t grace_ms, struct sr_error *err);

bool sr_is_being_evicted(void);
bool sr_eviction_grace_is_over(void);
