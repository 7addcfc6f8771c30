/* When jobs ran on our nodes. slurmctld remembers a job for MinJobAge after its end, so a look at
 * its list each minute finds all of them, with no slurmdbd and no hook in a job's way. */
#pragma once

#include "lib/config/config.h"
#include "lib/slurm/job.h"

struct sr_job_run {
    uint32_t job;
    uid_t uid;
    char *account; /* may be empty */
    char *nodes;   /* a host list */
    double cpus;   /* on each node */
    time_t start;
    time_t end;
    bool is_open; /* slurmctld may yet have more to say of it */
};

struct sr_job_runs {
    struct sr_job_run *items;
    size_t count;
};

/* The runs that the ledger does not have yet. */
struct sr_job_sample {
    const struct sr_config *config;
    time_t previous; /* when the last sample was stored */
    time_t now;
    struct sr_job_runs runs;
    size_t known; /* so many, sorted by job, were open then */
};

void sr_job_sample_clear(struct sr_job_sample *sample);
#define SR_JOB_SAMPLE SR_CLEANUP(sr_job_sample_clear)

/* Begins with what was open at the last sample. `config` and `now` must be set. */
int sr_job_sample_load(struct sr_job_sample *sample, struct sr_error *err);

/* Fails if the last sample is so old that reconcile cannot be running. */
int sr_job_sample_check_age(const struct sr_job_sample *sample, struct sr_error *err);

/* Brings in one of slurmctld's jobs; a visitor for sr_slurm_jobs_in(). */
int sr_job_sample_note(const struct sr_job *job, void *sample, struct sr_error *err);

/* Moves the finished runs to the ledger, and keeps the others for the next sample. */
int sr_job_sample_store(const struct sr_job_sample *sample, struct sr_error *err);

/* Calls `visit` for each of a month's runs in the ledger. It returns -1 without memory. */
int sr_job_runs_read(const struct sr_config *config, time_t month,
                     int (*visit)(const struct sr_job_run *run, void *context), void *context,
                     struct sr_error *err);
