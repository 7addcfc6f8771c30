/* A run is one execution of a job on this node; a requeued job has a new one. It has a record on
 * the OS disk and a directory on a scratch disk. Its first step makes them, and the epilog
 * removes them. */
#pragma once

#include "lib/config/config.h"
#include "node/fs/user.h"

/* On the OS disk, so that a full scratch disk loses no record. Root's alone. */
#define SR_NODE_STATE "/var/lib/sregion-node"
#define SR_RUNS_DIR SR_NODE_STATE "/jobs" /* by job id */
#define SR_HELD_DIR SR_NODE_STATE "/held" /* by label */

/* The parts of a run's directory on the scratch disk. */
#define SR_WORK_DIR "work" /* SREGION_SCRATCH */
#define SR_TMP_DIR "tmp"
#define SR_LOGS_DIR "logs"
#define SR_LOGIN_DIR "login"   /* for ssh's socket */
#define SR_MOUNTS_DIR "mounts" /* SREGION_MOUNTS */
#define SR_CACHES_DIR "caches" /* of its FUSE mounts */
#define SR_LAYERS_DIR "layers"
#define SR_UPPER_DIR SR_LAYERS_DIR "/upper"

#define SR_REBOOTED "the node rebooted" /* a hold_reason */

struct sr_run {
    char *state_dir;

    int64_t job_id;
    char *label; /* the id, with ".N" after the Nth requeue */
    struct sr_user user;
    int64_t is_batch;
    int64_t node_count; /* in all of the job's parts */
    char *scratch_name; /* one for all parts, so that paths agree; NULL is the label; not stored */

    int64_t mode;      /* an sr_workdir_mode, never auto */
    char *data_dir;    /* on the scratch disk */
    char *destination; /* where the output goes, without links; NULL if there is no such place */
    char *work_dir;    /* the job's directory as Slurm has it, without links */
    char *view;        /* where the job sees the tree that goes home; NULL if there is none */
    char *covered;     /* in cached mode, the directory that sregion-homefs is mounted on */
    char *spooled_dir; /* and the job's, if it spools on a share and not at home */
    int64_t started;   /* on home's clock, in nanoseconds */
    int64_t destination_mode;
    int64_t destination_inode;
    int64_t tmp_bytes;
    bool mode_is_auto; /* neither the job nor its pool has chosen the mode; not stored */
    bool starts_fresh; /* NFS has cached nothing from before it; not stored */

    char *stage_out; /* the option's text, or NULL */
    int64_t stage_out_interval;

    char *mounts; /* with commas, as node/mounts/list.h describes; or NULL */

    char *submit_host; /* the user's text, as lib/job/submit_host.h describes; or NULL */

    char *hold_reason;
    int64_t hold_until;
};

/* Sets errno to ENOENT if there is no record. Also selects the run's user. */
int sr_run_load(const char *state_dir, struct sr_run *run, struct sr_error *err);
int sr_run_load_job(uint32_t job_id, struct sr_run *run, struct sr_error *err);
int sr_run_save(const struct sr_run *run, struct sr_error *err);
void sr_run_clear(struct sr_run *run);
#define SR_RUN SR_CLEANUP(sr_run_clear)

char *sr_run_state_dir(uint32_t job_id);

/* A part of the run's directory on the scratch disk. */
char *sr_run_data(const struct sr_run *run, const char *part);

#define SR_READY_FLAG "ready"     /* the working directory is whole */
#define SR_GAVE_UP_FLAG "gave-up" /* the retries before a hold are used up */
#define SR_SCRIPT_FLAG "script"   /* the batch script runs on this node */
#define SR_UPLOADS_FAILED_FLAG "uploads-failed"
#define SR_MOUNT_FAILED_FLAG "mount-failed" /* here or on another node: writes may be missing */
#define SR_UPLOADED_FLAG "uploaded"         /* its last step here left no upload in doubt */
#define SR_TOO_DEEP_FLAG "too-deep"         /* directories are being cut out of its tree */
#define SR_THROUGH_FLAG "writes-through"    /* in cached mode, for the whole job */
#define SR_PARTS_FLAG "parts"               /* the job is heterogeneous */
#define SR_UNLIKE_FLAG "unlike"             /* not all of its nodes are in this pool */
#define SR_LOG_ON_MOUNT_FLAG "log-on-mount" /* the script's output file is on one of its mounts */
#define SR_FINISHED_FLAG "finished"         /* a plain run's script has ended, with all at home */
#define SR_ENDING_FLAG "ending"             /* its mounts are being ended */

/* Flags are empty files beside the record. Raising one returns false if it was up already. */
bool sr_run_raise_flag(const struct sr_run *run, const char *name);
bool sr_run_has_flag(const struct sr_run *run, const char *name);

/* Counts a step as running for as long as the descriptor that it returns is open. */
int sr_run_note_step(const struct sr_run *run);

/* Whether a step of the run has tasks on this node. */
bool sr_has_running_step(const struct sr_run *run);

/* Removes the run's files on the scratch disk, and then its record. */
int sr_run_remove(const struct sr_run *run, struct sr_error *err);
int sr_remove_tree(const char *path, struct sr_error *err);
