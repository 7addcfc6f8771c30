/* Has a batch job's other nodes send their files home. Their epilogs would be too late: by then
 * Slurm has called the job successful. So one more step runs on them, and the plugin there does
 * the work as that step ends. */
#pragma once

#include "node/run/run.h"
#include "node/stage/deliver.h"

#define SR_COLLECT_STEP "sregion-collect"

/* Adds up what they sent, and passes their notices on. */
int sr_collect(const struct sr_config *config, const struct sr_run *run,
               struct sr_delivery_totals *totals, struct sr_error *err);

/* On such a node, tells the batch script's node that its files are not at home. */
#define SR_UNDELIVERED_PREFIX "the output did not get home from "

/* The job's last line. The batch script's node reads those of the others, and adds them up. */
#define SR_SENT_PREFIX "sent home: "
