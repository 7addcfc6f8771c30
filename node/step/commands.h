/* The commands of sregion-step, which the SPANK plugin calls; see lib/job/step.h. They report a
 * job's own failure in their reply, not by their result. */
#pragma once

#include "lib/config/config.h"

struct sr_call {
    const struct sr_config *config;
    char **arguments; /* NAME=VALUE, ending with NULL */
    uint32_t job_id;
};

/* The value of the first argument of this name, or NULL. */
const char *sr_argument(const struct sr_call *call, const char *name);
int64_t sr_number_argument(const struct sr_call *call, const char *name);
/* Adds the values of all arguments of this name. */
int sr_all_arguments(const struct sr_call *call, const char *name, struct sr_strv *values);

int sr_step_start(const struct sr_call *call, struct sr_error *err);
int sr_step_output(const struct sr_call *call, struct sr_error *err);
int sr_step_finish(const struct sr_call *call, struct sr_error *err);
int sr_job_end(const struct sr_call *call, struct sr_error *err);
