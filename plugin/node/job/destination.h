/* Where a job's output goes. */
#pragma once

#include "plugin/node/job/run.h"

/* Opens a directory as the selected user, who must be able to enter it. */
int sr_open_as_user(const char *path, struct sr_error *err);

/* The first of the submit directory and the user's home that lies on a shared file system,
 * or NULL. */
char *sr_find_shared_directory(const char *submit_dir);

/* Checks the job's working directory, and sets the run's work_dir and home.
 * A working directory in /tmp is the job's own, and the output goes to the submit directory. */
int sr_choose_destination(struct sr_run *run, const char *work_dir, const char *submit_dir,
                          struct sr_error *err);

/* Sets run->started from home's clock, and run->home_mode. */
void sr_stamp_start(struct sr_run *run, const char *node);

bool sr_works_in_tmp(const struct sr_run *run);
