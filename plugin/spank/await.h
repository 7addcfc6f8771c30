/* Keeps sbatch --wait, srun and salloc from returning before the job's output is at home. They
 * return once the job has ended, but the output of one that Slurm stopped goes in the epilog,
 * while the job is COMPLETING. */
#pragma once

#include "lib/slurm/version.h"

/* In sbatch and salloc: just before the job is submitted, and as the command exits. */
void sr_await_prepare(void);
void sr_await_submitted_job(void);

/* Returns at once unless the job's epilog may have output to send. */
void sr_await_job(const slurm_job_info_t *job);
