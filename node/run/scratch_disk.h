/* The scratch disks, which are the node's local disks for jobs' files in every working-directory
 * mode: which one a job gets, and keeping it from filling up. */
#pragma once

#include "node/fs/space.h"
#include "node/run/run.h"

/* At boot, before any user could: makes our directory on each scratch root that is mounted. */
int sr_scratch_disks_set_up(const struct sr_config *config, struct sr_error *err);

/* Adds those directories, or else one on the OS disk. */
int sr_scratch_disks_list(const struct sr_config *config, struct sr_strv *bases,
                          struct sr_error *err);

/* Makes the run's directories on the first root with room, and sets run->data_dir. */
int sr_scratch_disk_make_run_dirs(const struct sr_config *config, struct sr_run *run,
                                  struct sr_error *err);

/* Opens the software cache of the run's user, on the run's disk, and gives the bytes that it may
 * hold. Returns -1 if there is none, which is logged unless the admin has turned it off. */
int sr_scratch_disk_open_cache(const struct sr_config *config, const struct sr_run *run,
                               int64_t *limit);

/* Has the software caches on the run's disk give way until so many bytes are free. */
void sr_scratch_disk_make_room(const struct sr_run *run, int64_t bytes);

/* For writes of unknown size before the run has a step monitor: a child has the caches give way
 * until the variable's block ends. */
pid_t sr_scratch_disk_watch(const struct sr_config *config, const struct sr_run *run);
void sr_scratch_disk_end_watch(const pid_t *watch);
#define SR_DISK_WATCH SR_CLEANUP(sr_scratch_disk_end_watch) __attribute__((unused))

/* Trims the software caches. Then fails if the disk has less than the reserve left and this run is
 * the one to blame. */
int sr_scratch_disk_check_space(const struct sr_config *config, const struct sr_run *run,
                                struct sr_error *err);
