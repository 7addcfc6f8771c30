/* Slurm's output files. They are written on local disk, and what is new is added at home. */
#pragma once

#include "node/run/run.h"

struct sr_new_log {
    const char *path; /* as slurmstepd has it open */
    bool is_batch;
    bool appends;
    bool is_on_shared_disk;
};

/* Starts to follow a file. Where Slurm has opened it at home but it belongs on local disk,
 * *reopen gets the path to write to instead. */
int sr_log_adopt(const struct sr_run *run, const struct sr_new_log *log, char **reopen,
                 struct sr_error *err);

/* Sends what is new, and then the notices. Sets *has_sent if there was anything. */
int sr_logs_send(const struct sr_run *run, bool is_final, bool *has_sent, struct sr_error *err);

/* Adds the paths, relative to the run's destination, that are followed as logs. */
int sr_logs_paths(const struct sr_run *run, struct sr_strv *paths, struct sr_error *err);

/* The path at home of the batch script's first output file, or NULL. */
char *sr_logs_main_path(const struct sr_run *run);

/* Whether the node has never had a byte of the logs, or a notice. */
bool sr_logs_are_at_home(const struct sr_run *run);
