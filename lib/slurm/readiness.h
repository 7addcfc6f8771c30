/* Whether a starting job's nodes are up, by questions that are cheap enough to repeat. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

enum sr_job_readiness {
    SR_JOB_WAITS,
    SR_JOB_NODES_ARE_UP,
    SR_JOB_HAS_LEFT, /* ended or requeued */
};

/* *laggard starts at 0, and keeps the index of a node that was not up from one call to the next. */
int sr_slurm_job_readiness(uint32_t id, const struct sr_strv *nodes, size_t *laggard,
                           enum sr_job_readiness *readiness, struct sr_error *err);

/* False also if slurmctld does not answer. */
bool sr_slurm_job_has_left(uint32_t id);
