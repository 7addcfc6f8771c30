/* Held output is a job's output that could not go home, and for which its VM is kept. Slurm is
 * its only registry, with two kinds of hold job and the nodes' marks.
 *
 * A keep-alive job, "held-N", runs on the node, so that Slurm has the node busy, and ends when
 * the node fails. A placeholder job, "kept-N", never starts, so nothing that befalls the node
 * ends it and Slurm never purges it: while it is in the queue, the VM is not deleted. A mark
 * (unsent.h) stands for output that a node has not reported on, and so has neither job. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/util/error.h"

/* Asks a keep-alive job to try once more, and then to give the output up. */
#define SR_RELEASE_SIGNAL SIGUSR1

/* Of a placeholder job's name, before the id of the job whose output it is. */
#define SR_PLACEHOLDER_JOB_PREFIX "kept-"

/* How long a keep-alive job may outlast hold_time, for a copy that is under way. */
enum { SR_HOLD_GRACE_SECONDS = 3600 };

/* Of a node that Slurm has powered down, and whose VM is kept. */
#define SR_KEPT_REASON "sregion: its VM holds output"

struct sr_held_output {
    uint32_t job_id; /* whose output it is */
    const char *run; /* its label; NULL for a mark */
    uid_t uid;
    const char *node;
    const char *directory; /* empty for a mark */
    const char *reason;
    time_t until; /* the end of hold_time; 0 for a mark */
    bool is_placeholder;
    bool is_mark;

    bool is_saved;       /* the OS disk has it, so it would survive a deallocation */
    bool is_deallocated; /* its VM is */
    const char *stays;   /* why its VM cannot be deallocated; or NULL */

    time_t submitted;
    uint32_t hold_job_id;
    bool is_keep_alive_running;
};

enum sr_held_state {
    SR_HELD_RETRYING,
    SR_HELD_UNCONFIRMED, /* a mark */
    SR_HELD_OVERDUE,     /* hold_time is up, and the VM still bills */
    SR_HELD_DEALLOCATED,
    SR_HELD_STATES,
};
extern const char *const sr_held_state_names[];

enum sr_held_state sr_held_state(const struct sr_held_output *held, time_t now);

/* Sets hold_job_id. */
int sr_slurm_held_submit(struct sr_held_output *held, const char *script, struct sr_error *err);

/* Replaces the record in the job hold_job_id. */
int sr_slurm_held_update(const struct sr_held_output *held, struct sr_error *err);

typedef int sr_held_visitor(const struct sr_held_output *held, void *context, struct sr_error *err);

/* Calls `visit` for one keep-alive job or placeholder job, unless it has ended. Sets errno to
 * ENOENT if slurmctld has no such job. */
int sr_slurm_held_visit(uint32_t hold_job_id, sr_held_visitor *visit, void *context,
                        struct sr_error *err);

/* These call `visit` for each, until it returns -1. The first has the keep-alive jobs and
 * placeholder jobs. The second adds the marks of nodes that are down or off, and the third all
 * marks. */
int sr_slurm_held_list_jobs(sr_held_visitor *visit, void *context, struct sr_error *err);
int sr_slurm_held_list(sr_held_visitor *visit, void *context, struct sr_error *err);
int sr_slurm_held_list_all(sr_held_visitor *visit, void *context, struct sr_error *err);

/* As sr_slurm_held_list(), but once for each output. */
int sr_slurm_held_list_outputs(sr_held_visitor *visit, void *context, struct sr_error *err);

/* Cancels the job, or takes the output off its node's mark. */
int sr_slurm_held_forget(const struct sr_held_output *held, struct sr_error *err);

/* The same, but a running keep-alive job tries once more first. */
int sr_slurm_held_release(const struct sr_held_output *held, struct sr_error *err);
