/* The moments in a job's life at which a node sends output home, in their order. */
#pragma once

enum sr_occasion {
    SR_AT_INTERVAL,
    SR_AT_STEP_END,   /* more steps may follow */
    SR_AT_LAST_STEP,  /* on a node without the batch script */
    SR_AT_SCRIPT_END, /* the job still runs, so its other nodes can be asked too */
    SR_AFTER_JOB,
};
