/* Sends all of a run's output home: its tree, its logs and its notices. */
#pragma once

#include "node/output/occasion.h"
#include "node/run/run.h"

struct sr_sending {
    const struct sr_config *config;
    const struct sr_run *run;
    enum sr_occasion occasion;
};

/* An sr_work, whose context is a struct sr_sending. */
int sr_send_home(void *context, struct sr_error *err);

/* The same for only what the daemon of a mode that has one is holding. */
int sr_send_spool(void *context, struct sr_error *err);
