/* The working-directory modes. Each has a file that fills in a struct sr_mode, and a row in the
 * table in mode.c. Other code asks a run's mode for what it needs to know, and never compares the
 * mode's number. */
#pragma once

#include "node/run/run.h"

/* What a job has written so far, in a mode that sends while it runs. */
struct sr_written {
    int64_t files;
    int64_t bytes;
    char why_through[256];   /* why nothing was cached, or empty */
    int64_t streamed;        /* of the files, those that took the stream route */
    char why_no_stream[256]; /* why the stream was wanted in vain, or empty */
};

/* Any of the functions may be NULL. */
struct sr_mode {
    /* The run's tree: the part of its directory on the scratch disk that takes the job's writes,
     * and is delivered to the destination. NULL if the job writes to the destination itself. */
    const char *tree;
    bool is_overlay; /* the tree is the upper layer of an overlayfs on the destination */
    bool is_scratch; /* the tree is $SREGION_SCRATCH, and the job starts there */

    /* A job in /tmp that asks for this mode is refused. Other jobs there run in scratch mode. */
    bool refuses_tmp;
    /* If the job's directories cannot be mounted, and it did not ask for this mode, it runs in
     * shared mode. */
    bool falls_back;

    /* Before --stage-in: sets run->view, and makes the mode's directories. */
    int (*prepare)(const struct sr_config *config, struct sr_run *run, struct sr_error *err);
    /* In the job's new mount namespace: shows the tree at run->view. */
    int (*mount)(const struct sr_config *config, const struct sr_run *run, struct sr_error *err);
    /* In that namespace, every few seconds and around a delivery: drops what the view has cached
     * of the destination. */
    int (*refresh)(const struct sr_run *run, struct sr_error *err);

    /* For a mode with a daemon that sends the job's writes home as it runs. This one waits until
     * they are all there, also after the daemon has ended. */
    int (*send)(const struct sr_config *config, const struct sr_run *run,
                struct sr_written *written, struct sr_error *err);
    /* Twice a second during a step, and at its end. If it fails, it has failed the job. */
    int (*guard)(const struct sr_config *config, const struct sr_run *run, struct sr_error *err);
    /* Ends the daemon. */
    void (*stop)(const struct sr_run *run);
};

extern const struct sr_mode sr_cached_mode, sr_overlay_mode, sr_scratch_mode, sr_shared_mode;

const struct sr_mode *sr_mode_of(const struct sr_run *run);

/* Whether the job's writes land on the scratch disk, and so have to be sent home. */
bool sr_run_has_tree(const struct sr_run *run);

/* Whether the node may have writes of the job's that home has not, in a tree or with a daemon. */
bool sr_run_stages(const struct sr_run *run);

/* Each calls the mode's function, if it has one. */
int sr_mode_guard(const struct sr_config *config, const struct sr_run *run, struct sr_error *err);
void sr_mode_stop(const struct sr_run *run);

/* The path of a run's tree, which it must have. */
char *sr_run_tree(const struct sr_run *run);
