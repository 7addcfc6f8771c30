/* A run's destination: the shared directory that its output goes to. That is usually the job's
 * working directory. */
#pragma once

#include "node/run/run.h"

/* Opens the run's view as its user, for root to mount, remount or watch. Fails if a link has taken
 * its place since the job began, or that of a directory above it. */
int sr_open_view(const struct sr_run *run, struct sr_error *err);

/* False for what is missing, or goes when the VM does. */
bool sr_is_shared(const struct sr_config *config, const char *path);

/* The first of the submit directory and the user's home that lies on a shared file system,
 * or NULL. */
char *sr_find_shared_directory(const struct sr_config *config, const char *submit_dir);

/* Checks the job's working directory, and sets the run's work_dir and home.
 * A working directory in /tmp is the job's own, and the output goes to the submit directory. */
int sr_choose_destination(const struct sr_config *config, struct sr_run *run, const char *work_dir,
                          const char *submit_dir, struct sr_error *err);

/* Sets run->started from home's clock, and run->destination_mode. */
void sr_stamp_start(struct sr_run *run);

bool sr_works_in_tmp(const struct sr_run *run);

/* Makes the run's destination again if its user has deleted it, rather than hold a VM for that.
 * Returns whether it did. */
bool sr_restore_destination(const struct sr_config *config, const struct sr_run *run);
