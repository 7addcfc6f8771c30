/* The commands of sregion-node and sregion-step. Those about a job are called by the SPANK plugin;
 * see lib/job/step.h. They report a job's own failure in their reply, not by their result. */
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

/* Prints one line of the reply. `word` is one of the SR_REPLY_ words. */
void sr_reply(const char *word, const char *format, ...) SR_PRINTF(2);

/* `settings` is the text that the custom data brought, or NULL after a reboot. */
int sr_boot(const struct sr_config *config, const char *settings, struct sr_error *err);

int sr_step_start(const struct sr_call *call, struct sr_error *err);
int sr_step_output(const struct sr_call *call, struct sr_error *err);
int sr_step_finish(const struct sr_call *call, struct sr_error *err);
int sr_job_end(const struct sr_call *call, struct sr_error *err);

/* The program of the job that keeps a VM with held output. */
int sr_hold(const struct sr_call *call, struct sr_error *err);
