/* Learns how a job opens files for writing, for node/stage/opens.h. Each open in the job's
 * tree waits for us, through fanotify, and we look at its flags. */
#pragma once

#include "node/run/run.h"

/* Returns a descriptor. From now on the job's opens wait for sr_append_watch_run(), or until the
 * descriptor is closed. */
int sr_append_watch_start(const struct sr_run *run, struct sr_error *err);

/* Takes over the descriptor, of which no copy may stay open; with -1 it starts a watch itself.
 * While another step's process watches, it waits to succeed that one. Returns only on failure. */
int sr_append_watch_run(const struct sr_run *run, int watch, struct sr_error *err);

/* The same in parts, for a tree that the job sees at `view`. */
int sr_open_watch_create(struct sr_error *err);
int sr_open_watch_mark(int watch, int view);
int sr_open_watch_serve(int watch, const char *view, const char *tree, const char *state_dir,
                        struct sr_error *err);
