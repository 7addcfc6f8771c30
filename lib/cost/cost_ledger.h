/* The usage ledger: in usage/ in the state directory, a file of JSON lines for each kind of record
 * and each month in UTC. A record is in every month that it touches, so each month stands alone. A
 * crash can leave one twice. Only Slurm's user writes; root may read too. */
#pragma once

#include <time.h>

#include "lib/config/config.h"
#include "lib/util/json.h"

#define SR_COST_LEDGER_VMS "vms"
#define SR_COST_LEDGER_JOBS "jobs"

enum {
    SR_COST_LEDGER_FORMAT = 1,
    SR_COST_LEDGER_PAST_MONTHS = 13, /* that are kept besides this one */
    SR_COST_LEDGER_FILE_BYTES = 256 << 20,
};

/* The start of the month that is `offset` months after the one that has `when`. */
time_t sr_month_start(time_t when, int offset);

/* The path of usage/NAME. */
char *sr_cost_ledger_path(const struct sr_config *config, const char *name);

/* The record as a line, with its format. Takes it over; NULL gives NULL. */
char *sr_cost_ledger_line(cJSON *record);

/* For any number of processes at once. It waits for none of them, nor for the disk. */
int sr_cost_ledger_add(const struct sr_config *config, const char *kind, const char *line,
                       time_t from, time_t to, struct sr_error *err);

struct sr_cost_ledger_reader {
    int (*visit)(const cJSON *record, void *context); /* -1 without memory */
    void *context;
    off_t offset; /* where to begin, and then where the whole lines end */
};

/* A missing file is an empty one. Passes over lines that are torn or of another format. */
int sr_cost_ledger_read_file(const struct sr_config *config, const char *name,
                             struct sr_cost_ledger_reader *reader, struct sr_error *err);
int sr_cost_ledger_read(const struct sr_config *config, const char *kind, time_t month,
                        struct sr_cost_ledger_reader *reader, struct sr_error *err);

/* Deletes the months that are no longer kept. A month in which nothing was written does not count.
 */
int sr_cost_ledger_prune(const struct sr_config *config, time_t now, struct sr_error *err);
