/* The scratch disks, which are the node's local disks for jobs' files in every working-directory
 * mode: which one a job gets, and keeping it from filling up. */
#pragma once

#include "node/run/run.h"

/* At boot, before any user could: makes our directory on each scratch root that is mounted. */
int sr_scratch_disks_set_up(const struct sr_config *config, struct sr_error *err);

/* Adds those directories, or else one on the OS disk. */
int sr_scratch_disks_list(const struct sr_config *config, struct sr_strv *bases,
                          struct sr_error *err);

int64_t sr_free_bytes(const char *path);

/* Makes the run's directories on the first root with room, and sets run->data_dir. */
int sr_scratch_disk_make_run_dirs(const struct sr_config *config, struct sr_run *run,
                                  struct sr_error *err);

/* Fails if the disk has less than the reserve left and this run is the one to blame. */
int sr_scratch_disk_check_space(const struct sr_config *config, const struct sr_run *run,
                                struct sr_error *err);
