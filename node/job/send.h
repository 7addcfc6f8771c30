/* Sends all of a run's output home: its tree, its logs and its notices. */
#pragma once

#include "node/job/run.h"

enum sr_occasion {
    SR_AT_INTERVAL,
    SR_AT_STEP_END,   /* more steps may follow */
    SR_AT_LAST_STEP,  /* on a node without the batch script */
    SR_AT_SCRIPT_END, /* the job still runs, so its other nodes can be asked too */
    SR_AFTER_JOB,
};

struct sr_sending {
    const struct sr_config *config;
    const struct sr_run *run;
    enum sr_occasion occasion;
};

/* An sr_work, whose context is a struct sr_sending. */
int sr_send_home(void *context, struct sr_error *err);

/* The job's last line. The batch script's node reads those of the others, and adds them up. */
#define SR_SENT_PREFIX "sent home: "
