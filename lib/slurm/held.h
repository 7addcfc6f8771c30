/* The jobs that keep a VM with undelivered output. Slurm's queue is their only registry.
 *
 * A holder runs on the node, so that Slurm has it busy, and ends when the node fails. A stand-in
 * never starts, so nothing that befalls the node ends it and Slurm never purges it: while it is in
 * the queue, the VM is not deleted. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/util/error.h"

/* Asks such a job to try once more, and then to give the output up. */
#define SR_RELEASE_SIGNAL SIGUSR1

/* How long such a job may outlast the hold, for a copy that is under way. */
enum { SR_HOLD_GRACE_SECONDS = 3600 };

/* Of a node that Slurm has powered down, and whose VM is kept. */
#define SR_KEPT_REASON "sregion: its VM holds output"

struct sr_held {
    uint32_t job_id; /* whose output it is */
    const char *run; /* its label; NULL from an older node */
    uid_t uid;
    const char *node;
    const char *directory;
    const char *reason;
    time_t until;
    bool is_stand_in;

    time_t submitted;
    uint32_t holder_id;
    bool is_holder_running;
};

/* Sets holder_id. */
int sr_slurm_held_submit(struct sr_held *held, const char *script, struct sr_error *err);

typedef int sr_held_visitor(const struct sr_held *held, void *context, struct sr_error *err);

/* Calls `visit` for each, until it returns -1. */
int sr_slurm_held_list(sr_held_visitor *visit, void *context, struct sr_error *err);

/* The same, but once for each output, though it may have both a holder and a stand-in. */
int sr_slurm_held_list_outputs(sr_held_visitor *visit, void *context, struct sr_error *err);

int sr_slurm_held_release(const struct sr_held *held, struct sr_error *err);
